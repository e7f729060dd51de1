from tests.dataset.made import features_of, write_csv, write_features_h5  # noqa: F401
