"""Opening a camera that is plugged into this machine."""

import sys

import av
from av.container import InputContainer

from bustle.support.errors import StreamLost
from bustle.video._live.opening import Opener


def _direct_show(name: str) -> str:
    """DirectShow knows devices only by name. Two of one make share their description, but not their name."""
    if not name.isdigit():
        return f"video={name}"
    cameras = [device for device in av.enumerate_input_devices("dshow") if "video" in device.media_types]
    if int(name) >= len(cameras):
        found = ", ".join(f"camera:{number} ({camera.description})" for number, camera in enumerate(cameras))
        raise StreamLost(f"there is no such camera. Found: {found or 'none'}")
    return f"video={cameras[int(name)].name}"


class DeviceOpener(Opener):
    def open(self) -> InputContainer:
        name = self._address.removeprefix("camera:")
        driver = {"win32": "dshow", "darwin": "avfoundation"}.get(sys.platform, "v4l2")
        try:
            if driver == "dshow":
                return av.open(_direct_show(name), format=driver)
            if driver == "avfoundation":  # Its default, 29.97, is one that few cameras offer.
                return av.open(name, format=driver, options={"framerate": "30"})
            return av.open(f"/dev/video{name}" if name.isdigit() else name, format=driver)
        except ValueError as error:
            if isinstance(error, av.FFmpegError):
                raise
            raise StreamLost(f"this build of PyAV has no {driver} driver for cameras", lasting=True) from error
