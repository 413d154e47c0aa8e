"""The footage behind the sources: how the paper converted each kind, and how fast it really runs."""

from dataclasses import dataclass
from typing import Literal

SAV_STEP = 4  # SA-V has masks on every fourth frame of its videos


@dataclass(frozen=True)
class Origin:
    """The paper's conversion settings for one kind of footage, and its true frame rate.

    Attributes:
        threshold: The paper's contrast threshold, on the 0..255 grey scale.
        max_side: The paper shrinks larger frames to this; None keeps their size.
        paper_fps: The rate at which the paper plays a folder's frames, one after another.
        fps: The true rate of a folder's frames, as far as it is known.
        video_fps: If the folder's file names number the frames of a video, and so give their times: its true rate.
    """

    upsampling: Literal["dis", "film", "saccade"]
    threshold: float
    max_side: int | None = None
    paper_fps: float | None = None
    fps: float | None = None
    video_fps: float | None = None


ORIGINS = {
    "mevis": Origin("dis", 4, 1024, paper_fps=6, fps=5),
    "youtube_vos": Origin("dis", 5, 1024, paper_fps=24, fps=6, video_fps=30),
    "lvvis": Origin("dis", 3, paper_fps=24, fps=5),
    "vidstg": Origin("dis", 3, 1024, paper_fps=5, fps=7.5, video_fps=29.97),
    "ovis": Origin("dis", 3, paper_fps=30, fps=5),
    "tao": Origin("dis", 3, paper_fps=30, fps=30, video_fps=30),
    "uvo": Origin("dis", 3, paper_fps=6, fps=6, video_fps=30),  # the paper read the video files, at their true rate
    "sav": Origin("dis", 5, 1024),
    "activitynet": Origin("film", 3),
    "coco": Origin("saccade", 4, 1024),
    "grandf": Origin("saccade", 5, 1024),
    "llava": Origin("saccade", 5, 1024),
    # The authors give no settings for these three, which take those of their nearest relative.
    "mose": Origin("dis", 3, paper_fps=30, fps=5),
    "davis": Origin("dis", 5, 1024, paper_fps=24, fps=24),
    "flickr30k": Origin("saccade", 4, 1024),
}
