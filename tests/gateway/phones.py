"""Files as phones and browsers save them."""

from io import BytesIO

import av
import numpy as np


class Pipe:
    """What is written here cannot be mended afterwards, so it states no length."""

    def __init__(self, file):
        self.write = file.write


def encoded(samples, container, codec, rate=16_000, piped=False, metadata=None, **options):
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo", 8: "7.1"}[samples.shape[1]]
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
    frame.rate, frame.pts = rate, 0
    file = BytesIO()
    with av.open(Pipe(file) if piped else file, "w", container, options) as output:
        output.metadata.update(metadata or {})
        track = output.add_stream(codec, rate=rate, layout=layout, bit_rate=96_000)
        output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()
