"""What the plugin makes of a job's resources, and of what its Snakemake printed."""

from types import SimpleNamespace

import pytest
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.utils import TargetSpec

from snakemake_executor_plugin_allot.jobs import MB, work_of
from snakemake_executor_plugin_allot.outcomes import of_rule


def work_with(threads=1, **resources):
    job = SimpleNamespace(
        jobid=1,
        resources=resources,
        threads=threads,
        input=[],
        output=[],
        log=[],
        is_group=lambda: False,
        get_target_spec=lambda: [TargetSpec("align", {"sample": "A"})],
    )
    return work_of(job, "snakemake")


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
    assert work_with(**given).request["resources"] == resources


@pytest.mark.parametrize(("given", "told"), [({"mpi": "srun"}, "mpi"), ({"gpu": "a100"}, "gpu is")])
def test_what_allot_cannot_give_is_refused_by_name(given, told):
    with pytest.raises(WorkflowError, match=f"the rule align: .*{told}"):
        work_with(**given)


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
    assert work_with(slurm_extra=extra).task["executorOptions"] == {"slurm": {"args": args}}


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
    work = work_with(**given)
    assert work.request["resources"]["accelerator"] == gpus
    assert work.task["executorOptions"] == {"slurm": options}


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
