from aqa_pipeline.cli.main import main

main(prog_name="aqa-pipeline")
