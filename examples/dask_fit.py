"""Fit a model to sharded data, by summing each shard's gradient on a Dask cluster.

python examples/dask_fit.py                    # two worker processes on this machine
python examples/dask_fit.py tcp://HOST:8786    # your own scheduler, whose workers need s2s
"""

import argparse

import numpy as np
from dask.distributed import Client, LocalCluster
from scipy.optimize import minimize

import s2s

TRUTH = np.array([2.0, 0.7, 3.0])


def ringing(p, t):
    return p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t)


@s2s.differentiable(wrt="p")
def misfit(p, t, observed):
    return np.sum((ringing(p, t) - observed) ** 2)


def make_shards(count=4, size=5_000):
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 4, (count, size))
    return times, ringing(TRUTH, times) + 0.05 * rng.standard_normal(times.shape)


def distribute(client, times, observed):
    """Send the data once. Gives the value and gradient of the whole misfit, as a function of p."""
    shards = list(zip(client.scatter(list(times)), client.scatter(list(observed))))

    def value_and_grad(p):
        tasks = [client.submit(misfit.value_and_grad, p, *shard, pure=False) for shard in shards]
        values, gradients = zip(*client.gather(tasks))
        return sum(values), sum(gradients)

    return value_and_grad


def fit(client):
    times, observed = make_shards()
    objective, start = distribute(client, times, observed), np.array([1.0, 1.0, 2.5])
    on_cluster, here = objective(start)[1], misfit.grad(start, times, observed)
    np.testing.assert_allclose(on_cluster, here, rtol=1e-12)
    print("gradient on the cluster:", on_cluster)
    print("gradient in one process:", here)
    print("fitted:", minimize(objective, start, jac=True, method="L-BFGS-B").x.round(1))
    print("truth: ", TRUTH)


def local_cluster():
    # Even with no dashboard the scheduler serves status pages, so they get a free loopback port.
    status = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=2, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=status
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scheduler", nargs="?", help="the address of a running scheduler")
    scheduler = parser.parse_args().scheduler
    if scheduler:
        with Client(scheduler) as client:
            fit(client)
    else:
        with local_cluster() as cluster, Client(cluster) as client:
            fit(client)


if __name__ == "__main__":
    main()
