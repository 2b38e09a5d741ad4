import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

from fitsweep.families.polynomial.terms import count_terms, find_exclusions, list_terms


@given(st.lists(st.sampled_from([None, None, 0, 1]), min_size=1, max_size=5), st.integers(0, 4))
def test_terms_match_sklearn_without_excluded_products(groups, degree):
    powers = PolynomialFeatures(degree).fit(np.zeros((1, len(groups)))).powers_
    for group in (0, 1):
        powers = powers[
            powers[:, [feature_group == group for feature_group in groups]].sum(axis=1) < 2
        ]
    terms = list_terms(tuple(groups), degree)
    assert terms.powers.tolist() == powers.tolist()
    assert count_terms(tuple(groups), degree) == terms.count_by_degree(range(degree + 1)).tolist()


def test_only_binary_features_among_several_are_excluded():
    x = np.array([[1, 5, 0, 0, 1], [2, 5, 1, 0, 2], [1, 5, 0, 1, 3]])
    assert find_exclusions(x, [0, 1, 2, 2, 3]) == (0, None, 2, 2, None)
    assert find_exclusions(x[:, :1]) == (None,)
