# A synthetic project with simulated reviewers, as format version 2 stored it. Never write it again.
name: format-2
competitions:
  - id: demo-cup
    results: [results.pdf]
    videos:
      - {path: finals.mp4, clips: clips.csv, stage: apparatus_final}
elements: elements.csv
extract: {backbone: resnet18}
build:
  seed: 3
