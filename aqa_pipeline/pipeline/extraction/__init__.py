"""extract: from clips to features.h5, keeping every finished clip."""
