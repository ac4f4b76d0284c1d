"""Which epoch comes next, and for which rank: what datasets, samplers and loaders have in common."""

import copy
import operator
from collections.abc import Mapping
from typing import Any

from . import _callers, _lightning, _native, _states
from ._board import Board, Start
from ._errors import UsageError, warn
from ._frameworks import Ranks
from ._sources import Resolved
from ._typing import Self


class Passes:
    """Some shards, the options for their order, and the board on which the next pass's start is posted."""

    def __init__(self, source: Resolved, settings: dict[str, str], group: Any) -> None:
        self.source, self.settings, self.ranks = source, settings, Ranks(settings, group)
        first = source.epoch(None, **(settings | self.ranks.settings()))
        self.board = Board(first.epoch, self.is_on("resample"))
        self.has_seen_lightning = False
        self._has_set_epoch = self._is_resumed = self._is_lightning_mid_epoch = False
        # The job's epoch less the number that a framework gives it.
        self._epochs_before_framework = 0
        # Which of the passes that share this board each of Lightning's loops has met last.
        self._met_by_loop: dict[int, Passes] = {}

    def changed(self, settings: Mapping[str, str]) -> Self:
        """Passes with other options, which share this board."""
        other = copy.copy(self)
        other.settings = self.settings | dict(settings)
        return other

    def apart(self) -> Self:
        """Passes that begin where these stand, and then go their own way."""
        other, posted = copy.copy(self), self.board.posted
        other.board, other._met_by_loop = Board(posted.epoch, self.is_on("resample")), {}
        other.board.post(posted)
        return other

    def is_on(self, switch: str) -> bool:
        return self.settings.get(switch, "").lower() in ("true", "1")

    @property
    def is_planned(self) -> bool:
        return self.source.shards.has_counts() and not self.is_on("resample") and not self.is_on("members")

    def begin(self, start: Start, **changes: object) -> _native.Epoch:
        settings = self.settings | self.ranks.settings() | {"epoch": start.epoch} | changes
        return self.source.epoch(start.state, **settings)

    def settings_of_worker(self, worker: int | None, workers: int) -> dict[str, object]:
        return {"worker": worker, "num_workers": workers} if workers else {}

    def load(self, state: Mapping[str, Any] | bytes) -> None:
        bare = _states.for_rank(state)
        start = Start(_native.state_epoch(bare), bare)
        # Without counts a state fits only its own number of workers, which is not known yet.
        if self.is_planned:
            self.begin(start)
        self.resume_at(start)

    def resume_at(self, start: Start) -> None:
        self.board.post(start)
        self._is_resumed = True
        self._align_lightning(_lightning.setup())

    def set_epoch(self, epoch: int) -> None:
        epoch, posted = operator.index(epoch), self.board.posted
        is_unread = not self.board.is_read
        if _callers.is_framework_setting_epoch():
            self.check_not_split_again()
            if is_unread and self._outranks_framework(posted, epoch):
                self._epochs_before_framework = posted.epoch - epoch
            epoch += self._epochs_before_framework
        elif is_unread and posted.state and epoch != posted.epoch and (epoch < posted.epoch or self._has_steps_left()):
            warn(
                f"set_epoch({epoch}) drops the state that was just loaded, which is from epoch {posted.epoch}. "
                "To resume, begin the loop at the `epoch` of the dataset or loader."
            )
        elif self.board.has_resumed(epoch):
            warn(f"epoch {epoch} has just been resumed, and now begins again. Begin the loop at the state's epoch.")
        self._has_set_epoch = True
        self.board.post(Start(epoch, posted.state if is_unread and epoch == posted.epoch else None))

    def _outranks_framework(self, posted: Start, epoch: int) -> bool:
        if self._is_resumed and _callers.is_lightning_fitting():
            # Lightning restores its own count, and may have cut the state's epoch short.
            return posted.state is not None and (epoch <= posted.epoch or self._is_lightning_mid_epoch)
        if posted.state is None:
            return epoch == 0
        return epoch != posted.epoch + 1 or self._has_steps_left()

    def _has_steps_left(self) -> bool:
        """Whether the posted state is known to be from the middle of its epoch."""
        if not self.is_planned:
            return False
        epoch = self.begin(self.board.posted)
        return 0 < epoch.first_step < (epoch.steps or 0)

    def warn_of_pitfalls(self, epoch: _native.Epoch, worker: int | None) -> None:
        """For the first item of a pass, in the trainer's process or in its first worker."""
        self.ranks.warn_if_not_found()
        if self.board.note_item(worker, epoch.epoch) and self.is_on("shuffle"):
            warn(f"epoch {epoch.epoch} is read again, in the same order. Call set_epoch before each pass.")

    @property
    def is_grouped(self) -> bool:
        return bool(self.settings.get("batch_by") or self.settings.get("pack_by"))

    @property
    def has_varying_length(self) -> bool:
        """Whether each epoch has its own number of steps, since its pools give other groups."""
        given = {name for name, value in self.settings.items() if value not in ("", "0")}
        has_same_tokens = self.settings.get("pack") == "cut" and "epoch_samples" not in given
        is_counted = "batch_budget" in given or ("pack_by" in given and not has_same_tokens)
        return is_counted and self.is_on("shuffle") and "steps_per_epoch" not in given

    def check_length_holds(self) -> None:
        """Lightning keeps one length for all epochs. Without one, it reads each to its end."""
        if self.has_seen_lightning and self.has_varying_length:
            raise TypeError("each epoch has its own length, and Lightning takes only one. Give `steps_per_epoch`.")

    def check_not_split_again(self) -> None:
        splitter = _callers.rank_splitter()
        if splitter and (ranks := self.begin(Start(0, None)).world_size) > 1:
            raise UsageError(
                f"wds gives each of the {ranks} ranks its share, and {splitter} splits that share again, so most "
                "samples would never be read. Use libwds.DataLoader(dataset, batch_size=...) in place of torch's, or "
                "libwds.transformers.Trainer in place of Trainer. To leave all splitting to the framework, give "
                "`world_size=1`."
            )

    def meet_lightning(self) -> _lightning.Fit | None:
        """Lightning asks for the length before it starts workers, and calls no hook in time to set their epoch."""
        fit = None if self.has_seen_lightning else _lightning.setup()
        if fit is None:
            return None
        posted = self.board.posted
        can_resume = posted.state or hasattr(fit.loader, "load_state_dict") or self.is_on("resample")
        if fit.is_mid_epoch and not can_resume:
            raise UsageError(
                "this checkpoint is from the middle of an epoch, and torch's DataLoader saves no position in it, so "
                "samples would be repeated and missed. Train with libwds.DataLoader, whose position Lightning saves. "
                "For now, resume from the end of an epoch."
            )
        if fit.has_unfinished_epoch and not fit.is_mid_epoch and fit.loop.trainer.ckpt_path:
            warn(
                "the last job was stopped within an epoch, and Lightning goes on with the next without the rest of it."
            )
        self.has_seen_lightning = True
        earlier, self._met_by_loop[id(fit.loop)] = self._met_by_loop.get(id(fit.loop)), self
        if earlier and fit.epoch > 0 and not fit.is_mid_epoch:
            # It has reloaded its loaders, and the board still shows the last one's epoch.
            self._epochs_before_framework = earlier._epochs_before_framework
            posted = Start(self._epochs_before_framework + fit.epoch, None)
        elif not self._has_set_epoch and not posted.state:
            self._epochs_before_framework, posted = posted.epoch, Start(posted.epoch + fit.epoch, None)
        # Lightning has already made an iterator just to see that it can, which must not count as a pass.
        self.board.post(posted)
        self._align_lightning(fit)
        return fit

    def _align_lightning(self, fit: _lightning.Fit | None) -> None:
        posted = self.board.posted
        self._is_lightning_mid_epoch = bool(fit and fit.is_mid_epoch)
        if (
            not (fit and self.is_planned and ("batch_size" in self.settings or self.is_grouped))
            or self.has_varying_length
        ):
            return
        steps = self.begin(Start(0, None)).steps or 0
        if fit.is_after_last_batch:
            fit.align(steps, 0)
        elif fit.is_mid_epoch and posted.state:
            resumed = self.begin(posted)
            fit.align(steps, (resumed.steps or 0) - resumed.first_step)
