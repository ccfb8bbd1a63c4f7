"""Kaldi's diagonal GMM files, such as final.dubm."""

from io import BufferedReader
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.store.files import atomic
from eigenvox.tables.matrices import read_binary, read_text, starts_binary, storable, write_array
from eigenvox.tables.specifiers import open_file

PARTS = (b"<GCONSTS>", b"<WEIGHTS>", b"<MEANS_INVVARS>", b"<INV_VARS>")
OPENING, CLOSING = b"<DiagGMM>", b"</DiagGMM>"


def read_dubm(path: Path) -> tuple[Array, Array, Array]:
    """The weights (C,), means (C, F) and variances (C, F), from the binary or the text form."""
    with open_file(path) as stream:
        try:
            weights, scaled_means, precisions = _read_parts(stream)
        except EigenvoxError as error:
            raise EigenvoxError(f"{path}: {error}") from None
    _check(path, weights, scaled_means, precisions)
    return weights, scaled_means / precisions, 1 / precisions


def write_dubm(path: Path, weights: Array, means: Array, variances: Array) -> None:
    """In the text form, which Kaldi's programs read as they do the binary one, with no digit lost."""
    _check(path, weights, means, variances)
    weights, means, variances = (part.astype(np.float64) for part in (weights, means, variances))
    log_weights = np.log(np.maximum(weights, np.finfo(np.float32).tiny))
    constants = log_weights - (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1) / 2
    with atomic(path) as stream:
        stream.write(OPENING + b"\n")
        for token, part in zip(PARTS, (constants, weights, means / variances, 1 / variances), strict=True):
            stream.write(token + b" ")
            write_array(stream, storable(part.astype(np.float32)), text=True)
        stream.write(CLOSING + b"\n")


def _read_parts(stream: BufferedReader) -> list[Array]:
    read = read_binary if starts_binary(stream) else read_text
    if (token := _token(stream)) != OPENING:
        cure = ": convert it with fgmm-global-to-gmm" if token == b"<FullGMM>" else ""
        raise EigenvoxError(f"this is not a Kaldi diagonal GMM{cure}")
    parts = {}
    while (token := _token(stream)) in PARTS and token not in parts:
        parts[token] = read(stream)
    if token != CLOSING or not parts.keys() >= set(PARTS[1:]):
        raise EigenvoxError("the GMM is truncated or damaged")
    return [parts[token].astype(np.float64) for token in PARTS[1:]]


def _token(stream: BufferedReader) -> bytes:
    token = b""
    while len(token) < 32 and (byte := stream.read(1)) and not (token and byte.isspace()):
        token += byte.strip()
    return token


def _check(path: Path, weights: Array, means: Array, spreads: Array) -> None:
    if means.ndim != 2 or not means.size or spreads.shape != means.shape or weights.shape != means.shape[:1]:
        raise EigenvoxError(f"{path}: the weights, means and variances of the GMM differ in size")
    if not (spreads > 0).all() or not (weights >= 0).all() or abs(weights.sum() - 1) > 0.01:
        raise EigenvoxError(f"{path}: a GMM needs positive variances, and weights that add up to 1")
