# An example manifest. `aqa-pipeline init DIR` writes one for your own files; docs/manifest.md describes
# every key. Paths are relative to this file.
name: worlds-2015
output: work                          # default
apparatus: [VT, FX, BB, UB]           # default; which to keep

competitions:
  - id: glasgow-2015                  # one meet: its books, its roster, its videos
    discipline: women                 # stage, day, discipline and age_group name the round; the nearest wins
    results:                          # PDF, CSV, XLSX or FineGym-AQA JSON
      - books/finals.pdf
      - path: books/floor-revised.pdf
        pages: 1-2
        supersedes: books/finals.pdf  # where the two disagree, this one is right
    videos:
      - path: videos/vault-final.mp4
        clips: clips/vault-final.csv  # clip_id,start,end,apparatus[,kind,bib,athlete,attempt]; or FineGym JSON
        stage: apparatus_final        # qualification | team_final | aa_final | apparatus_final
      - path: videos/one-routine.mp4  # no clip list: the whole file is one clip, its id the video's
        apparatus: VT

# pairs: pairs.csv                    # better,worse[,split,fold]; then `results` may be left out
# elements: elements.csv              # clip_id,start,end,code[,dv]

extract:
  backbone: swin3d_b                  # default; `weights` names a checkpoint file
review:
  annotators: [first, second]         # default
