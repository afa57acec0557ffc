"""What the plugin sees a command do with a size, which is @ here."""

import pytest

from snakemake_executor_plugin_allot.branches import is_alike
from snakemake_executor_plugin_allot.commands import MARK, hides_failure, is_tested


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("bowtie2 -p @ -1 a.fq -2 b.fq | awk '$3 > 1'", False),
        ("python tool.py --threads=@; if [ -f threads ]; then ls; fi", False),
        ("[ @ -ge 4 ] || { echo too small; exit 1; }", False),
        ("[ @ -ge 4 ] || exit 0; polish", True),
        ("[ @ -gt 1 ] && pigz a || gzip a; test -s a.gz || exit 1", True),
        ('a=@; b="$a"; if [ $b -gt 1 ]; then pigz a; fi', True),
        ("gb=$(awk 'BEGIN { print int(@ / 1024) - 1 }')", True),
        ("extra=$(python -c 'print(@ - 1)')", True),
    ],
)
def test_a_size_that_a_command_tests_or_computes_with_is_found(command, expected):
    assert is_tested(command.replace("@", MARK)) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("java -Xmx@m 2> /dev/null | sort", False),
        ("java -Xmx@m 2> a.log || true", False),
        ("java -Xmx@m; rm x 2> /dev/null", False),
        ("java -Xmx@m \\\n > other.txt 2>&1 || true", True),
        ("set +o pipefail\njava -Xmx@m 2> /dev/null | sort", True),
        ('opts="-ea -Xmx@m"\npaste <(java $opts 2> /dev/null) b', True),
    ],
)
def test_a_failure_with_neither_a_status_nor_a_message_is_foreseen(command, expected):
    assert hides_failure(command.replace("@", MARK), ["a.log"]) == expected


@pytest.mark.parametrize(
    ("other", "expected"), [("8 GB", True), ("8.19 GB", False), ("0 GB", False)]
)
def test_a_number_may_change_but_not_to_zero_or_a_fraction(other, expected):
    assert is_alike("-m 4 GB", f"-m {other}") == expected
