"""Imports, threads, fork, exit and Ctrl-C."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tpfp
from tests.runtime.processes import finish, run, start
from tests.samples import sample
from tpfp._runtime import threads

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def test_import_leaves_numba_for_the_first_call():
    assert run("import sys; print({'numba', 'scipy', 'sklearn'} & set(sys.modules))") == "set()"


def test_forbidden_executable_memory_is_an_error_and_its_advice_works():
    program = """
    import ctypes, sys
    from tpfp._runtime import jit

    PR_SET_MDWE = 65  # what systemd's MemoryDenyWriteExecute sets, since Linux 6.3
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0):
        sys.exit()
    try:
        print(tpfp.roc_auc_score(y, score))
    except OSError as error:
        print(error)
    print(jit.status())
    """
    if not (output := run(program)):
        pytest.skip("this system cannot forbid executable memory")
    error, status = output.splitlines()
    assert "MemoryDenyWriteExecute" in error
    assert status == error
    value, status = run(program, NUMBA_DISABLE_JIT=1).splitlines()
    assert float(value) == 8 / 9
    assert "plain Python" in status


def test_kernels_are_right_as_plain_python():
    """Users turn the JIT off for their own coverage runs."""
    program = """
    from tpfp._runtime import sizes
    from tests import oracle, samples

    for settings in ({}, {"CACHE_ROWS": 0}, {"MAX_SLOTS": 2}, {"SPLIT_LANES": 1}):
        vars(sizes).update(settings)
        for scores in samples.SCORES:
            y, score, weight = samples.sample(scores, "uniform", n=70)
            assert tpfp.roc_auc_score(y, score) == float(oracle.roc_auc(y, score)), scores
            assert tpfp.evaluate(y, score).thresholds.tolist() == sorted(set(score.tolist()))[::-1]
            for w in (None, weight):
                found = tpfp.average_precision_score(y, score, sample_weight=w)
                assert found == samples.close(oracle.average_precision(y, score, w)), scores
    print(tpfp.f1_score(y.astype("u1"), y.astype("u1")), tpfp.confusion(y * 9, y).accuracy() < 1)
    """
    assert run(program, NUMBA_DISABLE_JIT=1) == "1.0 True"


def test_the_number_of_threads_follows_its_precedence(monkeypatch):
    monkeypatch.setattr(threads, "chosen_count", None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2}, raising=False)
    monkeypatch.setattr(threads, "cpu_quotas", lambda: [])
    monkeypatch.setenv("TPFP_NUM_THREADS", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert threads.thread_count() == 3
    monkeypatch.setattr(threads, "cpu_quotas", lambda: [8, 2])
    assert threads.thread_count() == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert threads.thread_count() == 5
    monkeypatch.setenv("TPFP_NUM_THREADS", "7")
    assert threads.thread_count() == 7
    tpfp.set_num_threads(9)
    assert threads.thread_count() == 9
    tpfp.set_num_threads(None)
    assert threads.thread_count() == 7


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, [1]),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f", {"cpu,cpuacct/cpu.cfs_quota_us": 300000}, [3]),
        ("2:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": -1}, []),
        ("nonsense", {"cpu.max": "100000 100000"}, []),
    ],
)
def test_a_container_limits_the_processors(tmp_path, group, files, expected):
    files = {"cpu,cpuacct/cpu.cfs_period_us": 100000} | files
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads.cpu_quotas(str(tmp_path)) == expected


def test_work_really_runs_on_several_threads(use_path):
    use_path("hashed", thread_count=4)
    everyone = threading.Barrier(4, timeout=60)
    assert sorted(threads.each(lambda _: everyone.wait(), range(4), rows=99)) == [0, 1, 2, 3]


def test_work_is_not_lost_when_a_submit_fails_but_runs(use_path, monkeypatch):
    """That is what a pool does when the system refuses it another thread."""

    def submit(function, *arguments):
        function(*arguments)
        raise RuntimeError

    use_path("many buckets")
    y, score, _ = sample("smooth")
    expected = tpfp.evaluate(y, score)
    monkeypatch.setattr(threads._pool, "submit", submit)
    assert tpfp.evaluate(y, score) == expected


@pytest.mark.usefixtures("every_path")
def test_calls_from_many_threads():
    inputs = [sample("logits", n=300, seed=seed)[:2] for seed in range(64)]

    def answer(rows):
        return tpfp.roc_auc_score(*rows), tpfp.evaluate(*rows)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(answer, inputs)) == list(map(answer, inputs))


def test_first_calls_from_many_threads():
    program = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(8) as pool:
        print(set(pool.map(lambda _: tpfp.roc_auc_score(big_y, big_score), range(8))))
    """
    assert run(program) == str({8 / 9})


@posix
def test_fork_after_threaded_calls_and_during_a_compilation(tmp_path):
    program = """
    import os, signal, threading, time
    tpfp.set_num_threads(2)

    def check_in_a_child():
        if not (child := os.fork()):
            signal.alarm(100)  # a hung child must not outlive the test
            right = tpfp.roc_auc_score(big_y, big_score) == tpfp.roc_auc_score(y, score) == 8 / 9
            os._exit(0 if right and threading.active_count() > 1 else 1)
        print(os.waitpid(child, 0)[1], flush=True)

    compiling = threading.Thread(target=tpfp.roc_auc_score, args=(big_y, big_score))
    compiling.start()
    time.sleep(0.3)
    check_in_a_child()
    compiling.join()
    check_in_a_child()
    """
    assert run(program, NUMBA_CACHE_DIR=tmp_path).split() == ["0", "0"]


def test_a_call_at_exit():
    program = """
    import atexit
    tpfp.set_num_threads(2)
    tpfp.roc_auc_score(big_y, big_score)
    atexit.register(lambda: print(tpfp.roc_auc_score(big_y, big_score)))
    """
    assert run(program) == str(8 / 9)


@posix
def test_ctrl_c_stops_a_call_between_blocks():
    """The wait is one block's work. The benchmarks measure it; this checks the mechanism."""
    program = """
    import signal, threading, time
    from tpfp._kernels.sort import partitioning
    from tpfp._runtime import sizes
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tpfp.set_num_threads(2)
    sizes.BLOCK_ROWS, sizes.CACHE_ROWS, sizes.SPLIT_LANES = 100, 0, 1
    kernel, calls = partitioning._split_block, []

    def slowly(*arguments):
        calls.append(None)
        if len(calls) == 5:
            print("running", flush=True)
        time.sleep(0.05)
        return kernel(*arguments)

    tpfp.roc_auc_score(big_y, big_score)
    partitioning._split_block = slowly
    try:
        tpfp.roc_auc_score(big_y, big_score)
    except KeyboardInterrupt:
        at_interrupt = len(calls)
        time.sleep(0.5)
        partitioning._split_block = kernel
        print(len(calls) - at_interrupt <= 1, tpfp.roc_auc_score(big_y, big_score))
    """
    process = start(program)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == f"True {8 / 9}"
