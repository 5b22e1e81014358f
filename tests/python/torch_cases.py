# SPDX-License-Identifier: MIT
"""PyTorch's tensors and DataLoader on sluice's queues. test_torch.sh finds a Python for this."""

import unittest

import harness
import sluice
import torch
from torch.utils.data import DataLoader, TensorDataset


def add_one(source, sink):
    source.get().add_(1)
    sink.put("done")


class Torch(unittest.TestCase):
    def test_a_tensor_is_shared_as_by_multiprocessing(self):
        source, sink, tensor = sluice.Queue(), sluice.Queue(), torch.arange(6.0)
        sluice.get_context("fork").Process(target=add_one, args=(source, sink)).start()
        source.put(tensor)
        sink.get(timeout=harness.LONG)
        self.assertEqual(tensor.tolist(), [1, 2, 3, 4, 5, 6])

    def test_tensors_through_a_pool(self):
        with sluice.get_context("fork").Pool(2) as pool:
            ones = pool.map(torch.ones, range(1, 5))
            self.assertEqual([int(x) for x in pool.map(torch.sum, ones)], [1, 2, 3, 4])

    def test_a_data_loader_gives_the_same_batches(self):
        data = TensorDataset(torch.arange(600.0).reshape(100, 6), torch.arange(100))
        expected = [[part.tolist() for part in batch] for batch in DataLoader(data, 8)]
        for method in harness.METHODS if harness.SOAK > 1 else ["fork"]:
            for persistent in False, True:
                loader = DataLoader(data, 8, num_workers=2, persistent_workers=persistent,
                                    multiprocessing_context=sluice.get_context(method))
                for _ in range(2):
                    self.assertEqual([[part.tolist() for part in batch] for batch in loader],
                                     expected)


if __name__ == "__main__":
    harness.main()
