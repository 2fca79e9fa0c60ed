import runpy

from kernward.distributed.policy import Policy, Task


def policy_of(offers, *tasks):
    policy = Policy()
    for worker, places in enumerate(offers):
        policy.offer(worker, places)
    for number, task in enumerate(tasks):
        policy.add(
            Task(number=number, **{"seconds": 1, **task, "places": frozenset(task.get("places", "a"))})
        )
    return policy


def drain(policy, worker):
    order = []
    while policy.take(worker) or policy.queues[worker]:
        order.append(policy.release(worker, next(iter(policy.queues[worker]))).number)
    return order


def test_a_large_fleet_ends_within_a_tenth_of_the_lower_bound(checkout):
    simulate = runpy.run_path(str(checkout / "benchmarks/scheduling.py"))["simulate"]
    result = simulate(nodes=64, gpus=8, cases=100_000)
    assert sorted(item for item, _ in result.runs) == list(range(100_000))
    assert all(result.routings[item].fits(device) for item, device in result.runs)
    assert result.lower_bound <= result.makespan <= 1.1 * result.lower_bound
    assert result.scheduling_seconds / 100_000 < 1e-3  # Processor time, so load does not count.


def test_longest_first():
    assert drain(policy_of(["a"], *({"seconds": seconds} for seconds in (2, 9, 4, 7))), 0) == [1, 3, 2, 0]


def test_short_tasks_stay_with_their_program_and_then_their_env():
    keys = [("x", "p"), ("y", "p"), ("x", "q"), ("x", "p"), ("y", "p"), ("x", "q")]
    tasks = [
        {"env": env, "program": program, "seconds": 1 - at / 100} for at, (env, program) in enumerate(keys)
    ]
    assert drain(policy_of(["a"], *tasks), 0) == [0, 3, 2, 5, 1, 4]


def test_a_second_worker_begins_another_env():
    policy = policy_of("aa", *({"env": env} for env in "xxxyyy"))
    assert [policy.take(worker)[0].env for worker in (0, 1)] == ["x", "y"]


def test_a_long_task_does_not_wait_for_a_warm_child():
    policy = policy_of(["a"], {"env": "x", "seconds": 60}, {"env": "x"}, {"env": "y", "seconds": 50})
    assert drain(policy, 0) == [0, 2, 1]


def test_a_scarce_device_does_what_only_it_can():
    policy = policy_of("abb", *[{"places": "ab", "seconds": 2}] * 6, *[{"places": "a"}] * 6)
    assert policy.take(0)[0].places == {"a"}


def test_an_idle_worker_takes_half_of_what_it_could_run_from_a_busy_one():
    policy = policy_of("aab", *[{"seconds": 0.001}] * 9)
    while policy.take(0, at_least_one=True):
        pass
    assert policy.recall(2) is None
    assert policy.recall(1) == (0, [5, 6, 7, 8])
    assert policy.recall(1) == (0, [3, 4])


def test_inseparable_tasks_go_and_stay_together():
    policy = policy_of("aa", *({"program": program, "inseparable": True} for program in "pqpqp"))
    assert [task.number for task in policy.take(0)] == [0, 2, 4]
    assert policy.recall(1) is None


def test_deferred_tasks_come_last():
    assert drain(policy_of(["a"], {"deferred": True, "seconds": 9}, {}), 0) == [1, 0]
