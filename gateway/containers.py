"""Opens what phones and browsers record: M4A, MP4, WebM and the like."""

from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from av.container import InputContainer

CONTAINER_SUFFIXES = {".3gp", ".aac", ".amr", ".caf", ".m4a", ".mka", ".mkv", ".mov", ".mp4", ".weba", ".webm"}

# FFmpeg follows playlists and references to other files and addresses, so it gets no protocol and only these formats.
# With no video decoder, it spends nothing on a film's pictures.
_ALLOWED = {
    "format_whitelist": "mov,matroska,aac,amr,caf,flac,ogg",
    "codec_whitelist": "aac,alac,amrnb,amrwb,flac,libopus,mp3float,opus,vorbis,pcm_alaw,pcm_mulaw,"
    "pcm_f32be,pcm_f32le,pcm_s16be,pcm_s16le,pcm_s24be,pcm_s24le,pcm_s32be,pcm_s32le",
    "protocol_whitelist": "none",
}


class _Content:
    """A file without its name, which must not sway FFmpeg, and whose seeks fail in the way that FFmpeg expects."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.read, self.tell = file, file.read, file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, OverflowError, ValueError):  # a damaged file points anywhere
            return -1


def open_container(file: BinaryIO) -> "InputContainer":
    import av

    file.seek(0)
    return av.open(_Content(file), "r", container_options=dict(_ALLOWED), metadata_errors="replace")
