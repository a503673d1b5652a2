"""The selection of shards that add up to one model."""

import random

import pytest

from streams.view.manifest import (
    ShardManifest,
    select_active_shards,
    select_peer_shards,
    select_superseded_shards,
)


def make_manifest(epoch, partitions, ready=True, config_hash="r", all_partitions="abcd"):
    return ShardManifest(
        generation=(epoch, 0),
        config_hash=config_hash,
        partitions=frozenset(partitions),
        all_partitions=frozenset(all_partitions),
        ready=ready,
        parameters=b"s",
    )


def get_epochs(manifests):
    return sorted(manifest.generation[0] for manifest in manifests)


def test_old_shards_are_served_until_all_the_new_ones_are_ready():
    old = make_manifest(1, "abcd")
    in_progress = [make_manifest(3, "cd", ready=False), make_manifest(2, "ab"), old]
    assert get_epochs(select_active_shards(in_progress)) == [1]
    assert select_superseded_shards(in_progress) == []
    assert get_epochs(select_peer_shards(in_progress[1], in_progress)) == [3]
    done = [make_manifest(3, "cd"), make_manifest(2, "ab"), old]
    assert get_epochs(select_active_shards(done)) == [2, 3]
    assert select_superseded_shards(done) == [old]


def test_shards_of_different_configs_are_never_added():
    manifests = [
        make_manifest(3, "ab", config_hash="new"),
        make_manifest(2, "cd"),
        make_manifest(1, "ab"),
    ]
    assert get_epochs(select_active_shards(manifests)) == [1, 2]


@pytest.mark.parametrize("seed", range(30))
def test_through_any_rebalances_each_partition_is_served_exactly_once(seed):
    rng, manifests, epoch = random.Random(seed), [make_manifest(0, "abcd")], 0
    for _ in range(8):
        owners = {partition: rng.randrange(3) for partition in "abcd"}
        for worker in set(owners.values()):
            epoch += 1
            owned = [partition for partition in owners if owners[partition] == worker]
            manifests.insert(0, make_manifest(epoch, owned, ready=rng.random() < 0.7))
            manifests = [
                manifest
                for manifest in manifests
                if manifest not in select_superseded_shards(manifests)
            ]
            assert sorted(
                p for manifest in select_active_shards(manifests) for p in manifest.partitions
            ) == list("abcd")
