"""The paper's conversion in plain OpenCV and NumPy: the oracle of the tests and the baseline of the benchmark."""

import math

import cv2
import h5py
import numpy as np


def read(path, cap=None):
    image = cv2.imread(str(path))
    height, width = image.shape[:2]
    if cap and max(height, width) > cap:
        scale = min(cap / height, cap / width)
        image = cv2.resize(image, (int(width * scale), int(height * scale)), interpolation=cv2.INTER_AREA)
    return image


def dis_sequence(frames, fps):
    """(stamp, picture) for every frame and the pictures between them."""
    interval, n = 1e6 / fps, max(0, math.ceil(200 / fps) - 1)
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    frames = iter(frames)
    before = next(frames)
    x, y = np.meshgrid(np.arange(before.shape[1], dtype=np.float32), np.arange(before.shape[0], dtype=np.float32))
    yield 0, before
    for i, after in enumerate(frames):
        flow = dis.calc(cv2.cvtColor(before, cv2.COLOR_BGR2GRAY), cv2.cvtColor(after, cv2.COLOR_BGR2GRAY), None)
        for k in range(1, n + 1):
            alpha = k / (n + 1)
            picture = cv2.remap(before, x + alpha * flow[..., 0], y + alpha * flow[..., 1], cv2.INTER_LINEAR)
            yield int(i * interval + interval * k / (n + 1)), picture
        yield int(i * interval + interval * (n + 1) / (n + 1)), after
        before = after


def saccade_sequence(image):
    offsets = [(0.4 * k, 0) for k in range(20)] + [(8, 0.4 * k) for k in range(20)]
    offsets += [(8 - 0.4 * k, 8 - 0.4 * k) for k in range(20)]
    for j, (dx, dy) in enumerate(offsets):
        matrix = np.float32([[1, 0, dx], [0, 1, dy]])
        yield int(j * 300_000 / 59), cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def steps(sequence, threshold):
    """The x, y, t and p of each step."""
    sequence = iter(sequence)
    before = next(sequence)[1].astype(np.int16)
    for stamp, picture in sequence:
        after = picture.astype(np.int16)
        change = after - before
        difference = 0.299 * change[..., 2] + 0.587 * change[..., 1] + 0.114 * change[..., 0]
        for polarity, fired in (1, difference > threshold), (-1, difference < -threshold):
            y, x = np.nonzero(fired)
            t, p = np.full(len(x), stamp, np.int32), np.full(len(x), polarity, np.int8)
            yield x.astype(np.int16), y.astype(np.int16), t, p
        before = after


def events(sequence, threshold):
    return dict(zip("xytp", map(np.concatenate, zip(*steps(sequence, threshold), strict=True)), strict=True))


def write(path, columns):
    with h5py.File(path, "w") as file:
        for name, column in columns.items():
            chunks = (min(len(column), 2**20),)
            file.create_dataset(name, data=column, chunks=chunks, compression="gzip", compression_opts=4)


def share_that_differs(ours, plain):
    """Events that only one of the two has, over the number that the plain statement gives."""

    def keys(t, x, y, p):
        return np.sort(t.astype(np.int64) << 29 | y.astype(np.int64) << 15 | x.astype(np.int64) << 1 | (p > 0))

    a, b = keys(ours.t, ours.x, ours.y, ours.p), keys(*(plain[name] for name in "txyp"))
    return len(np.setxor1d(a, b, assume_unique=True)) / len(b)
