"""Opens what phones and browsers record: M4A, MP4, WebM and the like."""

from typing import TYPE_CHECKING, BinaryIO

from gateway.files.riff import Patched

if TYPE_CHECKING:
    from av.container import InputContainer

CONTAINER_SUFFIXES = {".3gp", ".aac", ".amr", ".caf", ".m4a", ".mka", ".mkv", ".mov", ".mp4", ".weba", ".webm"}

# FFmpeg follows playlists and references to other files and addresses, so it gets no protocol and only these formats.
# With no video decoder, it spends no time on video frames.
_ALLOWED = {
    "format_whitelist": "mov,matroska,aac,amr,caf,flac,mp3,ogg",
    "codec_whitelist": "aac,alac,amrnb,amrwb,flac,libopus,mp3float,opus,vorbis,pcm_alaw,pcm_mulaw,"
    "pcm_f32be,pcm_f32le,pcm_s16be,pcm_s16le,pcm_s24be,pcm_s24le,pcm_s32be,pcm_s32le",
    "protocol_whitelist": "none",
}


def open_container(file: BinaryIO) -> "InputContainer":
    import av

    file.seek(0)
    # FFmpeg gets the content alone: a name must not affect its probing.
    return av.open(Patched(file, {}), "r", container_options=dict(_ALLOWED), metadata_errors="replace")
