"""A clerk who knows only a customer's CRM record can find all their messages by searching."""

import random
import re
from datetime import date, datetime, timedelta

import pytest

from support.sampling import some
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.messages import Messages

PHONE = r"\(?555\)?[ .-]?\d{3}[ .-]?(\d{4})"
CALLER = r"(?:Had|from) (.+?)(?: on the line just now)?( \((?!the )[a-z].*\))?: \"(.*)\""
CORRECTIONS = (
    r"put down to (?P<wrong>.+) on .+ was from (?P<right>.+)\.$",
    r"It was (?P<right>.+) that I heard from .+, and not (?P<wrong>.+) as I wrote",
)


def day_meant(text, today):
    if exact := re.search(r"on (\d+ \w+ \d{4})", text):
        return datetime.strptime(exact[1], "%d %B %Y").date()
    weekday, week = re.search(r"on (\w{3})\w*day of (this|last|the) week", text).groups()
    monday = today - timedelta(today.weekday() + 7 * ["this", "last", "the"].index(week))
    return monday + timedelta(["Mon", "Tue", "Wed", "Thu", "Fri"].index(weekday))


def numbered(text):
    """The text with each phone number cut to its last digits, however it was written."""
    return re.sub(PHONE, r"tel. \1", text)


class Clerk:
    """Reads the records with no sight of how they were drawn."""

    def __init__(self, firm, customer):
        self.firm, self.searched, self.found, self.said = firm, set(), {}, {}
        note = numbered(customer["note"])
        crop, town, foreman, phone = re.match(
            r"Grows (.+) in (.+)\. Foreman: (.+)\. Tel\. tel\. (\d+)", note
        ).groups()
        stem, domain = customer["company"].split()[0], customer["email"].split("@")[1]
        given, surname = customer["name"].split()
        self.foreman = foreman.split()[1]
        self.ours = [customer["company"], domain, customer["name"], f"^{given[0]}\\. {surname}$"]
        self.ours += [f"(?=.*\\b{crop}).*\\b({town}|{stem})\\b", f"[^l]. {customer['id']}$"]
        self.to_search = [stem, town, surname, str(customer["id"]), self.foreman]
        self.learn(f"tel. {phone}")
        for mail in firm.tables["email_messages"]:
            if mail["sender"].endswith(f"@{domain}"):
                self.read_mail(mail, customer["email"])
        self.follow()

    def learn(self, name):
        self.ours.append(rf"(?i)\b{re.escape(name)}$")
        self.to_search.append(name.split()[-1])

    def read_mail(self, mail, usual):
        self.said[date.fromisoformat(mail["date"][:10])] = mail["body"]
        for address in {mail["sender"], mail["cc"]} - {usual, ""}:
            self.learn(address.split("@")[0].split(".")[1])
        for mobile in re.findall(r"Mobile (tel. \d+)", numbered(mail["body"])):
            self.learn(mobile)

    def is_ours(self, name, day):
        foreman = self.foreman
        for row in self.found.values():
            if re.search("swapped employers|other's job", row["body"]) and foreman in row["body"]:
                both = re.search(r"\w+ (\w+) and \w+ (\w+) have", row["body"]).groups()
                other = next(each for each in both if each != self.foreman)
                self.to_search.append(other)
                foreman = other if row["date"][:10] < str(day) else foreman
        return any(re.search(each, name) for each in [*self.ours, f" {foreman}$"])

    def follow(self):
        """Search for each word, and read everything again, until nothing new turns up."""
        mail, count = dict(self.said), None
        while count != (count := (len(self.searched), len(set(self.ours)))):
            for word in set(map(str.lower, self.to_search)) - self.searched:
                self.searched.add(word)
                chat = self.firm.tables["chat_messages"]
                self.found |= {row["id"]: row for row in chat if word in row["body"].lower()}
            self.said = mail | self.calls()
            count = None if set(map(str.lower, self.to_search)) - self.searched else count

    def calls(self):
        notes = [
            (date.fromisoformat(row["date"][:10]), numbered(row["body"]))
            for row in self.found.values()
        ]
        said, calls = {}, [(day, re.search(CALLER, text)) for day, text in notes]
        calls = [(day, *call.groups()) for day, call in calls if call]
        for day, name, aside, text in calls:
            if self.is_ours(name, day):
                said[day] = text
                if aside:
                    new = r"((?:tel\. |case )\d+|\w+(?= of their office|\)))"
                    self.learn(re.search(new, aside)[1])
        for later, text in notes:
            if mended := next(filter(None, (re.search(f, text) for f in CORRECTIONS)), None):
                day = day_meant(text, later)
                if self.is_ours(mended["wrong"], day):
                    said.pop(day, None)
                elif self.is_ours(mended["right"], day):
                    word = re.findall(r"\d{4,}|(?<!^)[A-Z]\w+", mended["wrong"])[-1]
                    is_company = any(
                        each.get("company") == mended["wrong"]
                        for each in self.firm.tables["crm_contacts"]
                    )
                    word = mended["wrong"].split()[0] if is_company else word
                    self.to_search.append(word)
                    crop = re.findall(r"(?:of|grow) ([a-z ]+?)(?: in|$)", mended["wrong"])
                    marks = [word, *crop, mended["wrong"] * is_company]
                    for when, name, _, words in calls:
                        if when == day and all(each in name for each in marks):
                            said[day] = words
        return said

    def facts(self):
        stands = {}
        for day, text in sorted(self.said.items()):
            stands[day] = True
            if "from us on" in text:
                stands[day_meant(text, day)] = bool(re.search("and stands|go by it", text))
        texts = (text for day, text in self.said.items() if stands[day])
        return {int(fact) for text in texts for fact in re.findall(r"Fact (\d+)", text)}


@pytest.mark.parametrize("seed", some(list(range(40)), 2))
def test_searching_finds_what_stands_in_no_more_searches_than_the_oracle_makes(seed):
    firm = Firm(random.Random(seed), 1)
    customers = [firm.customer() for _ in range(60)]
    messages, wanted = Messages(firm, customers, -40), {each["id"]: set() for each in customers}
    for number, customer in enumerate(customers * 12):
        for day in messages.days(customer, 1):
            if messages.tell(customer, f"Fact {number}.", day):
                wanted[customer["id"]].add(number)
    messages.small_talk()
    assert 600 < sum(map(len, wanted.values())) < 720
    for customer in customers[:20]:
        clerk = Clerk(firm, customer)
        assert clerk.facts() == wanted[customer["id"]]
        assert clerk.searched == set(map(str.lower, messages.names.words(customer)))
