"""What scikit-learn's own validation would let through."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datasets import data_b
from numpy.testing import assert_allclose

import logreg_fast as lf

pytestmark = pytest.mark.parametrize("kind", [lf.LogisticRegression, lf.LogisticRegressionCV])

X, Y = data_b()
FRAME = pd.DataFrame(X, columns=list("abc"))
WORDS = np.array(["control", "case"])[Y].tolist()


@pytest.mark.parametrize(
    "y",
    [
        [np.nan, *WORDS[1:]],
        [None, *WORDS[1:]],
        pa.array([None, *WORDS[1:]]).dictionary_encode(),
        pa.chunked_array([pa.array([None, *WORDS[1:]]).dictionary_encode()]),
        pd.Series([None, *WORDS[1:]]),
        pd.Series([None, *WORDS[1:]], dtype="string"),
        pd.Series([None, *WORDS[1:]], dtype="category"),
        np.ma.array(Y, mask=np.arange(500) == 0),
    ],
    ids=lambda y: type(y).__name__,
)
def test_a_missing_label_is_never_a_class(kind, y):
    with pytest.raises(ValueError, match=r"missing|masked|NaN"):
        kind().fit(X, y)


def test_labels_are_not_merged_by_a_cast(kind):
    labels = [7, 2**63 + 1, 2**63 + 2]
    with pytest.raises(ValueError, match="Unknown label type"):
        kind().fit(X, [labels[i % 3] for i in range(500)])


def test_masked_values_of_x_are_refused(kind):
    hidden = np.ma.array(X, mask=X > 3)
    for call in (lambda: kind().fit(hidden, Y), lambda: kind().fit(X, Y).predict(hidden)):
        with pytest.raises(ValueError, match="X has a masked value"):
            call()


def test_a_shuffled_dask_y_is_refused(kind):
    shuffled = dd.from_pandas(FRAME.assign(y=Y, key=np.arange(500) % 7), 3).shuffle("key")
    with pytest.raises(ValueError, match="persist"):
        kind().fit(FRAME, shuffled.y)


def test_bfloat16(kind):
    short = X.astype(pytest.importorskip("ml_dtypes").bfloat16)
    expected = kind().fit(short.astype(np.float32), Y).predict_proba(short.astype(np.float32))
    assert_allclose(kind().fit(short, Y).predict_proba(short), expected)


def test_the_columns_of_an_arrow_batch_keep_their_names(kind):
    model = kind().fit(pa.record_batch(FRAME), Y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(pa.record_batch(FRAME[list("cba")]))
