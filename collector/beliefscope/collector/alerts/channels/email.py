"""Plain-text mail over SMTP."""

import smtplib
import socket
from email.message import EmailMessage
from email.utils import formatdate
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from beliefscope.collector.alerts.channels.channel import Channel, Outcome
from beliefscope.collector.alerts.channels.connection import Line, tls
from beliefscope.collector.alerts.wording import details, headline, one_line
from beliefscope.schemas.alerts import Message

_Mailbox = Annotated[str, Field(pattern=r"^[A-Za-z0-9.!#$%&'*+/^_`{|}~=-]+@[A-Za-z0-9.-]+$", max_length=254)]
_Credential = Annotated[str | None, Field(pattern=r"^[ -~]+$", max_length=512)]
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# The most that RFC 5321 has every server accept.
_MAX_RECIPIENTS = 100


class Email(Channel):
    type: Literal["email"]
    host: str = Field(pattern=r"^[A-Za-z0-9_.:-]+$", max_length=253)
    port: int | None = Field(None, ge=1, le=65535, description="587, 465 or 25, by `security`.")
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: _Credential = None
    password: _Credential = None
    sender: _Mailbox
    to: Annotated[
        list[_Mailbox],
        Field(min_length=1, max_length=_MAX_RECIPIENTS),
        BeforeValidator(lambda to: [each.strip() for each in to.split(",")] if isinstance(to, str) else to),
    ]

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        return self

    @property
    def address(self) -> tuple[str, ...]:
        return self.type, self.host, *sorted(self.to)

    @property
    def host_name(self) -> str:
        return self.host

    @property
    def destination(self) -> str:
        return one_line(", ".join(self.to), 120)

    def send(self, message: Message, line: Line) -> Outcome:
        try:
            refused = self._hand_over(self._mail(message), line)
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except smtplib.SMTPResponseException as error:
            stage = {smtplib.SMTPAuthenticationError: " at login", smtplib.SMTPSenderRefused: " for the sender"}
            return Outcome(False, f"SMTP {error.smtp_code}{stage.get(type(error), '')}", final=error.smtp_code >= 500)
        except smtplib.SMTPNotSupportedError:
            return Outcome(False, "the mail server offers no STARTTLS, or no login", final=True)
        if not refused:
            return Outcome(True, "SMTP 250")
        # If one is only put off, all get it again, under the same Message-ID.
        final = all(code >= 500 for code, _ in refused.values())
        text = one_line(", ".join(f"SMTP {code} for {to}" for to, (code, _) in refused.items()), 200)
        return Outcome(final and len(refused) < len(set(self.to)), text, final)

    def _hand_over(self, mail: EmailMessage, line: Line) -> dict[str, tuple[int, bytes]]:
        is_tls = self.security == "tls"

        class Client(smtplib.SMTP):
            def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
                connected = line.connect(host, port)
                return tls().wrap_socket(connected, server_hostname=host) if is_tls else connected

        client = Client(self.host, self.port or _PORTS[self.security], local_hostname="beliefscope.invalid")
        try:
            if self.security == "starttls":
                client.starttls(context=tls())
            if self.username and self.password:
                client.login(self.username, self.password)
            refused = client.send_message(mail, self.sender, self.to)
            client.putcmd("quit")
            return refused
        finally:
            client.close()

    def _mail(self, message: Message) -> EmailMessage:
        mail, domain = EmailMessage(), self.sender.rpartition("@")[2]
        # An encoded word would be decoded into any text at all, line breaks too.
        mail["Subject"] = one_line(headline(message), 200).replace("=?", "= ?")
        mail["From"], mail["To"], mail["Date"] = self.sender, ", ".join(self.to), formatdate(usegmt=True)
        mail["Message-ID"], mail["References"] = f"<{message.id}@{domain}>", f"<{message.alert_id}@{domain}>"
        mail["Auto-Submitted"] = "auto-generated"
        lines = [headline(message), "", *(f"{name}: {text}" for name, text in details(message)), ""]
        lines += [f"Open: {message.link}", f"Acknowledge or silence: {message.alert_link}"]
        mail.set_content("\n".join(lines), cte="quoted-printable")
        return mail
