"""A large call is cut only where its outputs come apart, and its pieces are then the whole."""

import pytest
import torch
from torch.nn import functional as F

from spec_impl.enclosure import TooLargeError, enclose, enclose_in_pieces, pieces


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 64)
    monkeypatch.setattr(pieces, "MOST_ELEMENTS", 1024)


def late_rows_doubled(x):
    x[40:] *= 2
    return x


CALLS = {
    "rows": (lambda x, weight: x.softmax(-1) * weight, [(32, 32), (32,)], True),
    "columns": (lambda x: x.cumsum(0), [(32, 32)], True),
    "two outputs": (lambda x, y: (x + y, (x * y).sum(1)), [(33, 20), (33, 20)], True),
    "flattened": (lambda x: x.flatten(0, 1).exp(), [(2, 3, 100)], True),
    "product": (torch.mm, [(64, 8), (8, 8)], True),
    "large weight": (F.linear, [(4, 16), (256, 16), (256,)], True),
    "channels": (lambda x, w: F.batch_norm(x, None, None, w, training=True), [(8, 8, 16), (8,)], True),
    "grouped heads": (
        lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True, enable_gqa=True),
        [(2, 8, 24, 4), (2, 4, 24, 4), (2, 4, 24, 4)],
        True,
    ),
    "positions": (lambda x: x * torch.arange(len(x))[:, None], [(32, 32)], True),
    "late positions": (late_rows_doubled, [(64, 8)], True),
    "one scale": (lambda x: x / x.clamp(max=1).max(), [(32, 32)], False),
    "one sum": (torch.sum, [(32, 32)], False),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_pieces_are_the_whole(name):
    function, shapes, is_cut = CALLS[name]
    torch.manual_seed(0)
    operands = [torch.randn(shape) for shape in shapes]
    found = list(enclose_in_pieces(function, operands))
    assert (len(found) > 1) == is_cut
    for number, whole in enumerate(enclose(function, operands)):
        visits = torch.zeros_like(whole.value)
        for piece in found:
            place, part = piece.places[number], piece.enclosures[number]
            visits[place] += 1
            assert piece.shapes[number] == whole.value.shape
            torch.testing.assert_close(part.value, whole.value[place], rtol=0, atol=1e-12)
            torch.testing.assert_close(part.radius, whole.radius[place], rtol=0.01, atol=1e-30)
        assert (visits == 1).all()


def test_a_sample_starts_with_both_ends():
    first, last, *_ = enclose_in_pieces(torch.exp, [torch.ones(1000)])
    assert (first.places[0][0].start, last.places[0][0].stop) == (0, 1000)


def test_what_is_too_large_and_cannot_be_cut_is_refused():
    with pytest.raises(TooLargeError, match="134,217,728"):
        list(enclose_in_pieces(lambda x: x[:, :1].expand(2**14, 2**13 + 1).amax(), [torch.ones(1, 200)]))
