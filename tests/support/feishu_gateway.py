"""The installed `bosal gateway`, pointed at the stand-in."""

import re
import threading

from support.feishu_events import ONE, TWO, id_of, message


class Gateway:
    def __init__(self, program, feishu, people=(ONE, TWO)):
        self.program, self.feishu = program, feishu
        self.environ = feishu.environ | {"FEISHU_ALLOWED_USERS": ",".join(people)}
        self.process, self.log = None, []

    def start(self, *words, transport=None):
        """With no arguments, it starts as it last did."""
        if transport or words or not self.process:
            self._words, self._transport = words, transport or "webhook"
        options = ("--transport", self._transport, "--listen", "127.0.0.1:0", *self._words)
        self.process = self.program.start("gateway", *options, env=self.environ)
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"listens on (\S+)", line):
                self.address = found[1]
                break
        else:
            raise AssertionError("".join(self.log))
        self._reader = threading.Thread(target=self._read, args=(self.process.stderr,), daemon=True)
        self._reader.start()
        self.feishu.point_webhook(self.address if self._transport == "webhook" else None)
        return self

    def _read(self, stream):
        for line in stream:
            with self.feishu.changed:
                self.log.append(line)
                self.feishu.problems += ["the gateway crashed"] if "Traceback" in line else []
                self.feishu.changed.notify_all()

    def logged(self, words, times=1):
        self.feishu.until(lambda: sum(words in line for line in self.log) >= times)

    def wait(self):
        status = self.process.wait(120)
        self._reader.join()
        self.process.communicate()
        assert "Traceback" not in "".join(self.log), "".join(self.log)
        return status

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, "".join(self.log)

    def kill(self):
        self.process.kill()
        self.wait()

    def tell(self, content, **how):
        """Delivers a message, and returns its id."""
        self.feishu.deliver(event := message(content, **how))
        return id_of(event)

    def ask(self, content, **how):
        """Delivers a message, and returns the first card that replies to it."""
        return self.feishu.replies(self.tell(content, **how))[0]

    def unsettled(self):
        return self.program("gateway", "list", "--json").json
