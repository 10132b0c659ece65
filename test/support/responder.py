"""An rclpy service that records its requests and answers as it is told."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from support.domain import Domain
from support.waiting import wait_until


class Responder:
    """`answer` gives a response's fields for a request, and may be changed at any time."""

    def __init__(self, domain: Domain, name: str, kind: Any, **fields: Any) -> None:
        self.domain = domain
        self.kind = kind
        self.answer: Callable[[Any], dict[str, Any]] = lambda request: fields
        self.requests: list[Any] = []
        self._held: Any = None
        self.service = domain.node.create_service(kind, name, self._respond, callback_group=ReentrantCallbackGroup())

    def request(self, index: int = 0) -> Any:
        """Waits for a request."""
        wait_until(lambda: len(self.requests) > index, lambda: f"only {len(self.requests)} requests came")
        return self.requests[index]

    def hold(self) -> None:
        """Keeps responses back until `release`."""
        self._held = Future()

    def release(self) -> None:
        held, self._held = self._held, None
        held.set_result(None)
        self.domain.spinner.wake()

    async def _respond(self, request: Any, _response: Any) -> Any:
        held, fields = self._held, self.answer(request)
        self.requests.append(request)
        if held is not None:
            await held
        return self.kind.Response(**fields)
