"""Finding routines and replays in a raw broadcast, from its pictures alone."""
