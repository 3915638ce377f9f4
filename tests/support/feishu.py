"""A stand-in for Feishu on loopback. Its routes, frames and limits follow the official SDK and the API docs."""

import asyncio
import base64
import itertools
import json
import threading
import time
from collections import deque
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from support.feishu_events import APP_ID, APP_SECRET, BOT, ENCRYPT_KEY, VERIFICATION_TOKEN, sealed

FRAGMENT = 20_000  # bytes; a larger event comes in several frames


@dataclass
class Sent:
    id: str
    uuid: str
    to: str  # the message that it replies to, or an open id
    card: dict
    in_thread: bool

    @property
    def text(self):
        elements = (one for one in self.card["body"]["elements"] if one["tag"] in ("markdown", "div"))
        return "\n".join(one.get("content") or one["text"]["content"] for one in elements)

    @property
    def buttons(self):
        return {one["text"]["content"]: one["value"] for one in self.card["body"]["elements"] if one["tag"] == "button"}


class Feishu:
    """`faults` holds what the next sends meet: a name in `_send`, or None for no fault."""

    def __init__(self):
        self.sent, self.attempts, self.problems = [], [], []
        self.reactions, self.files, self.tokens = {}, {}, []
        self.faults, self.fault = deque(), lambda: None
        self.webhook = None  # the gateway's address, if events go there and not down the long connection
        self.refuse_connections = False
        self.changed = threading.Condition()
        self._by_uuid, self._acks, self._socket = {}, {}, None
        self._closing = asyncio.Event()
        self._numbers = itertools.count(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = self._run(self._start())

    @property
    def environ(self):
        names = ("APP_ID", "APP_SECRET", "ENCRYPT_KEY", "VERIFICATION_TOKEN", "BASE_URL")
        values = (APP_ID, APP_SECRET, ENCRYPT_KEY, VERIFICATION_TOKEN, self.url)
        return {f"FEISHU_{name}": value for name, value in zip(names, values, strict=True)}

    def push(self, event):
        """Delivers an event once. Returns the gateway's answer, or None if it was not acknowledged."""
        return self._run(self._push(event))

    def deliver(self, event):
        """Repeats an event until it is acknowledged, as Feishu does."""
        while (answer := self.push(event)) is None:
            self.until_reachable()
            with self.changed:
                self.changed.wait(0.05)
        return answer

    def until(self, condition, seconds=90):
        with self.changed:
            result = self.changed.wait_for(lambda: self.problems or condition(), seconds)
        assert result and not self.problems, (self.problems, [(one.to, one.text[:300]) for one in self.sent[-9:]])
        return result

    def until_reachable(self):
        self.until(lambda: self.webhook or self._socket)

    def replies(self, to, least=1):
        self.until(lambda: sum(one.to == to for one in self.sent) >= least)
        return [one for one in self.sent if one.to == to]

    def point_webhook(self, address):
        with self.changed:
            self.webhook = address
            self.changed.notify_all()

    def drop_connection(self):
        if socket := self._socket:
            self._run(socket.close())

    def close(self):
        self._loop.call_soon_threadsafe(self._closing.set)
        self.drop_connection()
        self._run(self._client.close())
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _notify(self):
        with self.changed:
            self.changed.notify_all()

    async def _start(self):
        application = web.Application(middlewares=[self._guard])
        messages = "/open-apis/im/v1/messages"
        application.add_routes(
            [
                web.post("/open-apis/auth/v3/tenant_access_token/internal", self._token),
                web.post("/callback/ws/endpoint", self._endpoint),
                web.get("/ws", self._connect),
                web.get("/open-apis/bot/v3/info", self._bot),
                web.post(messages, self._send),
                web.post(messages + "/{message}/reply", self._send),
                web.patch(messages + "/{message}", self._patch),
                web.post(messages + "/{message}/reactions", self._react),
                web.delete(messages + "/{message}/reactions/{reaction}", self._unreact),
                web.get(messages + "/{message}/resources/{key}", self._resource),
            ]
        )
        self._client = aiohttp.ClientSession()
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    @web.middleware
    async def _guard(self, request, handler):
        try:
            signed = request.headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens
            if request.path.startswith(("/open-apis/im", "/open-apis/bot")) and not signed:
                return _refusal(99991663, "Invalid access token for authorization")
            return await handler(request)
        except ConnectionError:  # the gateway was killed
            return web.Response(status=400)
        except Exception as error:
            self.problems.append(f"{request.method} {request.path}: {error!r}")
            return _refusal(230001, "Your request contains an invalid request parameter")
        finally:
            self._notify()

    async def _token(self, request):
        if json.loads(await request.read()) != {"app_id": APP_ID, "app_secret": APP_SECRET}:
            return web.json_response({"code": 10014, "msg": "app secret invalid"})
        self.tokens.append(f"t-{next(self._numbers)}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": self.tokens[-1], "expire": 7200})

    async def _bot(self, request):
        return web.json_response({"code": 0, "msg": "ok", "bot": {"open_id": BOT, "app_name": "Bosal"}})

    async def _send(self, request):
        raw = await request.read()
        body = json.loads(raw)
        assert len(raw) <= 30_000 and 0 < len(body["uuid"]) <= 50 and body["msg_type"] == "interactive"
        to = request.match_info.get("message") or body["receive_id"]
        assert to.startswith("om_") or request.query["receive_id_type"] == "open_id"
        self.attempts.append(body["uuid"])
        fault = self.faults.popleft() if self.faults else self.fault()
        refusals = {
            "429": (99991400, "request trigger frequency limit", 429, {"x-ogw-ratelimit-reset": "0"}),
            "chat_limit": (230020, "This operation triggers the frequency limit"),
            "bad_card": (230099, "Failed to create card content"),
            "recalled": (230011, "The message is recalled"),
            "audit": (230028, "The messages do NOT pass the audit"),
            "being_sent": (230049, "The message is being sent"),
            "500": (1, "internal error", 500),
        }
        if fault in refusals:
            return _refusal(*refusals[fault])
        if fault != "cut_before" and body["uuid"] not in self._by_uuid:
            card = json.loads(body["content"])
            assert card["schema"] == "2.0"
            sent = Sent(f"om_sent{next(self._numbers)}", body["uuid"], to, card, body.get("reply_in_thread", False))
            self.sent.append(self._by_uuid.setdefault(sent.uuid, sent))
        if fault == "hang":
            self._notify()
            await self._closing.wait()
        if fault in ("cut_before", "cut_after"):
            request.transport.abort()
            return web.Response()
        return _success(message_id=self._by_uuid[body["uuid"]].id)

    async def _patch(self, request):
        [sent] = (one for one in self.sent if one.id == request.match_info["message"])
        assert sent.card["config"]["update_multi"]
        sent.card = json.loads((await request.json())["content"])
        return _success()

    async def _react(self, request):
        emoji = (await request.json())["reaction_type"]["emoji_type"]
        self.reactions[request.match_info["message"]] = emoji  # one of a kind for each reactor
        return _success(reaction_id=f"r_{request.match_info['message']}")

    async def _unreact(self, request):
        assert request.match_info["reaction"] == f"r_{request.match_info['message']}"
        self.reactions.pop(request.match_info["message"], None)
        return _success()

    async def _resource(self, request):
        key = request.match_info["key"]
        assert request.query["type"] == ("image" if key.startswith("img_") else "file")
        return web.Response(body=self.files[key]) if key in self.files else _refusal(234003, "File not in message")

    async def _endpoint(self, request):
        if self.refuse_connections or await request.json() != {"AppID": APP_ID, "AppSecret": APP_SECRET}:
            return web.json_response({"code": 514, "msg": "auth failed"})
        config = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 1, "PingInterval": 120}
        return _success(URL=f"{self.url.replace('http', 'ws')}/ws?device_id=1&service_id=1", ClientConfig=config)

    async def _connect(self, request):
        from lark_channel.ws.pb.pbbp2_pb2 import Frame

        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self._socket, self._acks = socket, (acks := {})
        self._notify()
        try:
            async for data in socket:
                if data.type == aiohttp.WSMsgType.BINARY and (frame := Frame.FromString(data.data)).method == 1:
                    name = next(header.value for header in frame.headers if header.key == "message_id")
                    acks.pop(name).set_result(json.loads(frame.payload))
        finally:
            self._socket = None if self._socket is socket else self._socket
            for ack in acks.values():
                ack.set_result({"code": 0})
        return socket

    async def _push(self, event):
        try:
            if self.webhook:
                body, headers = sealed(event, time.time())
                async with self._client.post(f"{self.webhook}/events/feishu", data=body, headers=headers) as response:
                    return await response.json() if response.status == 200 else None
            return await self._push_frames(json.dumps(event).encode()) if self._socket else None
        except (aiohttp.ClientError, ConnectionError):
            return None

    async def _push_frames(self, payload):
        from lark_channel.ws.pb.pbbp2_pb2 import Frame

        name, starts, socket = str(next(self._numbers)), range(0, len(payload), FRAGMENT), self._socket
        ack = self._acks[name] = self._loop.create_future()
        for number, start in enumerate(starts):
            frame = Frame(SeqID=0, LogID=0, service=1, method=1, payload=payload[start : start + FRAGMENT])
            headers = {"type": "event", "message_id": name, "trace_id": name, "sum": len(starts), "seq": number}
            for key, value in headers.items():
                frame.headers.add(key=key, value=str(value))
            await socket.send_bytes(frame.SerializeToString())
        answer = await ack
        return json.loads(base64.b64decode(answer.get("data", "e30="))) if answer["code"] == 200 else None


def _success(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


def _refusal(code, message, status=400, headers=None):
    return web.json_response({"code": code, "msg": message}, status=status, headers=headers)
