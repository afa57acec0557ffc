"""What the plugin makes of a job's resources, and of what its Snakemake printed."""

import pytest

from snakemake_executor_plugin_allot.outcomes import of_rule
from snakemake_executor_plugin_allot.request import MB, Site, request_of

SLURM = Site("slurm", is_local=False)


def asked(site=SLURM, threads=1, **resources):
    return request_of({"_cores": threads, **resources}, False, site)


@pytest.mark.parametrize(
    ("given", "resources"),
    [
        ({"threads": 0}, {"cpus": 1}),
        ({"threads": 4, "mem_mb_per_cpu": 500, "mem_mb": 1000}, {"cpus": 4, "memory": 2000 * MB}),
        ({"mem_mb": 5, "disk_mb": 50_000}, {"cpus": 1, "memory": 256 * MB}),
        ({"runtime": 90, "disk_mb": 700}, {"cpus": 1, "time": 5_400_000, "disk": 700 * MB}),
        (
            {"gpu": "2", "gpu_model": "a100"},
            {"cpus": 1, "accelerator": {"count": 2, "type": "a100"}},
        ),
    ],
)
def test_standard_resources_become_a_request(given, resources):
    assert asked(**given).resources == resources


@pytest.mark.parametrize(
    ("given", "told"), [({"clusters": "far"}, "SLURM_CLUSTERS=far"), ({"gpu": "a100"}, "gpu is")]
)
def test_what_allot_cannot_give_is_refused_by_name(given, told):
    with pytest.raises(ValueError, match=told):
        asked(**given)


@pytest.mark.parametrize(
    ("given", "nodes", "tasks", "cpus"),
    [
        ({"mpi": "srun", "tasks": 8, "cpus_per_task": 2}, None, 8, 2),
        ({"mpi": "srun", "tasks": 7, "nodes": 2}, 2, 4, 1),
        ({"mpi": "srun", "tasks_per_node": 4}, 1, 4, 1),
        ({"gpu": 2, "tasks_per_gpu": 2, "cpus_per_gpu": 6}, 1, 4, 3),
        ({"slurm_extra": "-N 3 --ntasks-per-node 2 -c4"}, 3, 2, 4),
    ],
)
def test_several_tasks_become_a_shape_that_no_policy_changes(given, nodes, tasks, cpus):
    slots = {"type": "slot", "count": tasks, "with": [{"type": "core", "count": cpus}]}
    request = asked(**given)
    assert request.shape == ({"type": "node", "count": nodes, "with": [slots]} if nodes else slots)
    assert {"cpus", "memory"} <= request.fixed.keys()
    assert asked(Site(), **given).shape is None


def test_qos_and_cpus_per_gpu_are_obeyed():
    request = asked(gpu=2, cpus_per_gpu=4, qos="normal")
    assert (request.resources["cpus"], request.slurm) == (8, {"qos": "normal"})


@pytest.mark.parametrize(
    ("extra", "args"),
    [
        ("'--qos=long --mail-type END'", ["--qos=long", "--mail-type=END"]),
        ("'--mail-type END'", ["--mail-type=END"]),
        ("--comment='a b' -C fast", ["--comment=a b", "-Cfast"]),
        ("--comment='a b'", ["--comment=a b"]),
    ],
)
def test_slurm_extra_becomes_flags(extra, args):
    assert asked(slurm_extra=extra).slurm == {"args": args}


@pytest.mark.parametrize(
    ("given", "gpus", "options"),
    [
        ({"gres": "gpu"}, {"count": 1}, {}),
        ({"gres": "gpu:2,tmp:5"}, {"count": 2}, {"args": ["--gres=tmp:5"]}),
        ({"slurm_extra": "'--gres=gpu:a100:2'"}, {"count": 2, "type": "a100"}, {}),
        ({"slurm_extra": "--gres gpu:2080ti"}, {"count": 1, "type": "2080ti"}, {}),
        ({"slurm_extra": "-G 3 --nice=5"}, {"count": 3}, {"args": ["--nice=5"]}),
    ],
)
def test_gpus_among_the_flags_of_sbatch_become_the_request(given, gpus, options):
    request = asked(**given)
    assert (request.resources["accelerator"], request.slurm) == (gpus, options)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("returned non-zero exit status 3.", 3), ("died with <Signals.SIGKILL: 9>.", 137)],
)
def test_a_failure_has_the_status_and_the_words_of_the_rule(ending, status, tmp_path):
    (tmp_path / "log").write_text("in the log")
    said = f"no such file\nCommand 'tool' {ending}"
    text = f"Banner\n    resources: a=1\n{said}\nShutting down, this might take some time.\nBye"
    outcome = of_rule({"exitCode": 1, "message": text, "output": text}, ["log", "missing"])
    assert (outcome["exitCode"], outcome["message"]) == (status, said)
    assert "in the log" in outcome["output"]
