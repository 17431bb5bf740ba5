import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dyme.models.lora import Delta
from dyme_training.losses import (
    EPSILON,
    input_agnostic,
    input_aware,
    through,
    up_projection_overlap,
)
from dyme_training.shifts import attend

TEXT, WIDTH, RANK = 7, 6, 2
seeded = settings(max_examples=25)


def matrices(seed):
    generator = torch.Generator().manual_seed(seed)
    return lambda *shape: torch.randn(shape, generator=generator, dtype=torch.float64)


def dense(delta):
    return delta.up @ delta.down


def adapter(random):
    return Delta(random(RANK, TEXT), random(WIDTH, RANK)), Delta(
        random(RANK, WIDTH), random(WIDTH, RANK)
    )


@seeded
@given(st.integers(0, 10**6))
def test_the_factors_of_m_multiply_out_to_its_definition(seed):
    random = matrices(seed)
    w_v, w_o, (v, o) = random(WIDTH, TEXT), random(WIDTH, WIDTH), adapter(random)
    changed = (w_o + dense(o)) @ (w_v + dense(v)) - w_o @ w_v
    torch.testing.assert_close(dense(through(w_v, w_o, v, o)), changed)
    torch.testing.assert_close(dense(through(w_v, w_o, v, None)), w_o @ dense(v))


@seeded
@given(st.integers(0, 10**6))
def test_the_input_agnostic_loss_equals_its_dense_formula(seed):
    random = matrices(seed)
    w_v, w_o = random(WIDTH, TEXT), random(WIDTH, WIDTH)
    i, j = (through(w_v, w_o, *adapter(random)) for _ in range(2))
    m_i, m_j = dense(i), dense(j)
    symmetric = (m_i.T @ m_j + m_j.T @ m_i) / 2
    expected = symmetric.square().sum() / (m_i.square().sum() * m_j.square().sum() + EPSILON)
    torch.testing.assert_close(input_agnostic(i, j), expected)
    assert 0 <= expected <= 1


@seeded
@given(st.integers(0, 10**6))
def test_the_input_aware_loss_is_the_squared_cosine(seed):
    random = matrices(seed)
    a, b = random(5, WIDTH), random(5, WIDTH)
    cosine = torch.cosine_similarity(a.flatten(), b.flatten(), dim=0)
    torch.testing.assert_close(input_aware(a, b), cosine**2)
    assert input_aware(a, -a) == pytest.approx(1), (
        "shifts that cancel are as bad as shifts that agree"
    )


@seeded
@given(st.integers(0, 10**6))
def test_pbo_equals_its_dense_formula(seed):
    random = matrices(seed)
    i, j = adapter(random)[0], adapter(random)[0]
    expected = (torch.linalg.norm(i.up.T @ j.up) / (i.up.norm() * j.up.norm())) ** 2
    torch.testing.assert_close(up_projection_overlap(i, j), expected)


def test_adapters_at_zero_have_no_loss_and_a_finite_gradient():
    up = torch.zeros(WIDTH, RANK, requires_grad=True)
    zero = Delta(torch.ones(RANK, TEXT), up)
    loss = input_agnostic(zero, zero) + input_aware(dense(zero), dense(zero))
    loss.backward()
    assert loss == 0
    assert up.grad.isfinite().all()


def theorem_pair(random):
    """Mi and Mj with MiᵀMj skew-symmetric, and not zero."""
    m_i, square = random(WIDTH, WIDTH), random(WIDTH, WIDTH)
    return m_i, torch.linalg.solve(m_i.T, square - square.T)


def shift_cosine(m_i, m_j, queries, random, heads):
    keys, text = random(9, WIDTH), random(9, WIDTH)
    shifts = [attend(q, keys, text @ m.T, heads) for m, q in zip((m_i, m_j), queries, strict=True)]
    return input_aware(*shifts).sqrt()


@seeded
@given(st.integers(0, 10**6))
def test_theorem_1_holds_for_one_head_and_one_attention_map(seed):
    random = matrices(seed)
    m_i, m_j = theorem_pair(random)
    identity, query = torch.eye(WIDTH, dtype=torch.float64), random(4, WIDTH)
    assert input_agnostic(Delta(identity, m_i), Delta(identity, m_j)).abs() < 1e-12
    assert shift_cosine(m_i, m_j, (query, query), random, heads=1) < 1e-9


def test_theorem_1_fails_for_two_attention_maps_and_for_two_heads():
    random = matrices(0)
    m_i, m_j = theorem_pair(random)
    query, other = random(4, WIDTH), random(4, WIDTH)
    assert shift_cosine(m_i, m_j, (query, other), random, heads=1) > 1e-3
    assert shift_cosine(m_i, m_j, (query, query), random, heads=2) > 1e-3
