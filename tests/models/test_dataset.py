import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader

from aqa_pipeline import AqaDataset, AqaError, import_dataset
from tests.dataset.made import features_of, write_csv, write_features_h5

IDS = [f"a/{number}" for number in range(9)]


@pytest.fixture
def path(tmp_path):
    lines = ([clip_id, "VT" if n % 2 else "FX", n, "test" if n > 6 else "train"] for n, clip_id in enumerate(IDS))
    files = [
        write_csv(tmp_path / "labels.csv", ["clip_id", "apparatus", "total", "split"], *lines),
        write_csv(tmp_path / "elements.csv", ["clip_id", "start", "end", "code"], ["a/1", 1, 2, "5.50"]),
    ]
    import_dataset(write_features_h5(tmp_path / "features.h5", IDS), files, tmp_path / "dataset.h5")
    return tmp_path / "dataset.h5"


def assert_whole(batches, clip_ids):
    assert [clip_id for batch in batches for clip_id in batch["clip_id"]] == clip_ids
    for batch in batches:
        assert batch["mask"][:, -1].any()
        assert not batch["features"][~batch["mask"]].any()
        assert batch["d"].isnan().all()
        for row, clip_id in enumerate(batch["clip_id"]):
            assert torch.equal(batch["features"][row][batch["mask"][row]], torch.from_numpy(features_of(clip_id)))
            assert batch["total"][row] == IDS.index(clip_id)
            elements = batch["elements"][row][batch["element_mask"][row]].tolist()
            assert elements == ([[1, 2, 5.5]] if clip_id == "a/1" else [])


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 1)])
def test_a_plain_loader_pads_and_masks_in_workers(path, start, workers):
    dataset = AqaDataset(path)
    assert dataset[0]["clip_id"] == "a/0"
    assert_whole(list(DataLoader(dataset, batch_size=4, num_workers=workers, multiprocessing_context=start)), IDS)


def test_collate_pads_what_was_fetched_one_by_one(path):
    joined = ConcatDataset([AqaDataset(path, "test"), AqaDataset(path, "train", apparatus="vault")])
    assert_whole(
        list(DataLoader(joined, batch_size=3, collate_fn=AqaDataset.collate)), ["a/7", "a/8", "a/1", "a/3", "a/5"]
    )


def test_mistakes_are_named(path):
    with pytest.raises(AqaError, match="Did you mean 'train'"):
        AqaDataset(path, "trian")
    with pytest.raises(AqaError, match="no labels"):
        AqaDataset(path.with_name("features.h5"))
    dataset = AqaDataset(path)
    write_features_h5(path, IDS)
    with pytest.raises(AqaError, match="replaced while in use"):
        dataset[0]
