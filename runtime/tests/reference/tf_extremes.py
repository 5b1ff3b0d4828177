"""TensorFlow's ops at the ends of their ranges, where a plain formula is wrong."""

import numpy as np
import tensorflow as tf
from recording import floats, save
from tensorflow.python.eager import context
from tf_recording import Const, op
from traced_recording import traced

inf, nan = np.inf, np.nan


def numbers():
    op("Ndtri", x=np.array([1e-30, 1e-10, 1e-5, 0.04, 0.06, 0.9999, 0, 1, 2, nan], np.float32))
    op("Ndtri", x=np.array([1e-300, 1e-20, 0.049, 1 - 1e-12]), tolerance=1e-12)
    op("Zeta", x=np.array([2.0, 4, 3, 2]), q=np.array([-20.5, -12.3, -9.9, -0.1]), tolerance=1e-10)
    op("ComplexAbs", x=np.array([complex(inf, nan), complex(nan, inf)], np.complex64))
    segment = {"indices": np.zeros(40, np.int32), "segment_ids": np.zeros(40, np.int32)}
    op("SparseSegmentMean", data=np.full((1, 1), 3000, np.float16), **segment)


def counts():
    op("Range", start=Const(0, "f"), limit=Const(3e19, "f"), delta=Const(1e19, "f"))
    start, limit, delta = (Const(n, np.int64) for n in (-(2**62), 2**62 + 5, 2**61))
    op("Range", start=start, limit=limit, delta=delta)
    values, everything = np.array([-5, 5, 2**31 - 1], np.int32), Const([-(2**31), 2**31 - 1])
    op("HistogramFixedWidth", values=values, value_range=everything, nbins=Const(4))
    op("InTopKV2", predictions=floats(1, 3), targets=np.array([0]), k=np.array(2**32))


def matrices():
    steep = np.eye(12) + np.tril(floats(12, 12), -1) * 100
    op("MatrixTriangularSolve", matrix=steep, rhs=floats(12, 1).astype(float), tolerance=1e-9)
    op("MatrixTriangularSolve", matrix=np.array([[1.0, 0], [1, 0]]), rhs=np.array([[1.0], [2]]))
    op("MatrixTriangularSolve", matrix=np.tri(2), rhs=np.array([[1], [nan]]))
    op("Svd", 1, input=np.array([[1e200, 2e200], [3e200, 1e200]]), compute_uv=False)


for group in (numbers, counts, matrices):
    group()


@traced((np.array([[1], [1]]), floats(2)), (np.array([[2], [0]]), floats(2)))
def a_sum_of_sparse_tensors_out_of_order(indices, values):
    shape, other = np.array([3]), [np.array([[0]]), np.ones(1, np.float32), np.array([3])]
    names = "a_indices a_values a_shape b_indices b_values b_shape".split()
    operands = dict(zip(names, [indices, values, shape, *other], strict=True))
    return list(tf.raw_ops.SparseAdd(**operands, thresh=0.0))


@traced((floats(2),))
def each_call_makes_its_own_variable(x):
    @tf.function
    def variable(value):
        handle = tf.raw_ops.VarHandleOp(
            dtype=x.dtype, shape=[], shared_name=context.anonymous_name()
        )
        tf.raw_ops.AssignVariableOp(resource=handle, value=value)
        return handle

    handles = [variable(x[0]), variable(x[1])]
    with tf.control_dependencies(handles):
        return [tf.raw_ops.ReadVariableOp(resource=handle, dtype=x.dtype) for handle in handles]


@traced((np.array(2),), (np.array(-2),))
def batches_have_a_positive_size(size):
    return tf.data.Dataset.range(5).batch(size).reduce(0, lambda count, _: count + 1)


save(__file__)
