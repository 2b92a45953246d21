from bustle.data.loading import _empty, _read_into


def window_of(blocks, form, modality):  # type: ignore[no-untyped-def]
    (window,) = _empty(1, form, modality)
    _read_into(window, blocks, form, None)
    return window
