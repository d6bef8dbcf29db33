"""Cancel a request's work when its client disconnects."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class CancelOnDisconnectMiddleware:
    """Cancels `app` if the client leaves between the end of the request and of the response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        watcher: asyncio.Task[Message] | None = None
        is_complete = False

        async def wait_for_disconnect() -> Message:
            message = await receive()
            if not is_complete:
                handler.cancel()
            return message

        async def receive_and_watch() -> Message:
            nonlocal watcher
            if watcher:
                return await asyncio.shield(watcher)
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                watcher = asyncio.create_task(wait_for_disconnect())
            return message

        async def send_and_track(message: Message) -> None:
            nonlocal is_complete
            is_complete = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        handler = asyncio.ensure_future(self._app(scope, receive_and_watch, send_and_track))
        try:
            await asyncio.wait([handler])
        finally:
            handler.cancel()
            if watcher:
                watcher.cancel()
        if not handler.cancelled():
            handler.result()
