"""Score the prompts with your configured model, or with answers from a file."""

import argparse
import json
import logging
from pathlib import Path

from benchmarks.prompts import cases
from benchmarks.prompts.play import id_in, play
from benchmarks.prompts.score import MEASURES, score, time_of
from envoy_daemon import EnvoyError, load_config
from envoy_daemon.core import logs
from tests.support.model_replies import call, keep

TASK = (
    "Each further line is the user's message of a conversation of its own, with this system "
    "prompt and these tools. Only move_emails can be called. For each, write one line of JSON: "
    'the input of move_emails, and beside its keys the request\'s "id".'
)


def write_requests(chosen, path):
    """Mail that Envoy decides without the model has no request."""
    requests = []
    play(chosen, answer=lambda request: requests.append(request) or keep())
    if len({request.system for request in requests}) != 1:
        raise SystemExit("The requests do not share one system prompt, so they fit no such file.")
    lines = [{"task": TASK, "system": requests[0].system, "tools": requests[0].body["tools"]}]
    lines += [{"id": id_in(one), "user": one.opening} for one in sorted(requests, key=id_in)]
    path.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), "utf-8")
    print(f"{path} holds {len(requests)} requests, for {len(chosen)} cases.")


def read_answers(path):
    answers = {}
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        try:
            if line.strip():
                answer = dict(json.loads(line))
                answers[answer.pop("id")] = answer
        except (ValueError, TypeError, KeyError):
            raise SystemExit(
                f'{path}, line {number}: this is no JSON object with an "id".'
            ) from None
    return answers


def play_answers(chosen, path):
    """A file has no second try, so an answer that Envoy refuses leaves its mail undecided."""
    answers, missing, refused = read_answers(path), [], {}

    def answer(request):
        key = id_in(request)
        if key not in answers:
            missing.append(key)
        elif request.turn > 1:
            refused[key] = request.results[0]["content"]
        else:
            return call("move_emails", **answers[key])
        return keep()

    jobs = play(chosen, answer=answer)
    if missing:
        raise SystemExit(f"{path} has no answer for {', '.join(sorted(missing))}; check --part.")
    for case in chosen:
        if case.mail.id in refused:
            print(f"The answer for {case.mail.id} was refused: {refused[case.mail.id]}")
            del jobs[case.mail.message_id]
    return jobs


def report(chosen, jobs, *, misses):
    found = score(chosen, jobs)
    for measure, (is_good, aim) in MEASURES.items():
        if not (mails := found[measure]):
            continue
        count = sum(is_true for _, is_true in mails)
        figures = f"{count:3} of {len(mails):3}  {count / len(mails):6.1%}"
        print(f"{measure:36} {figures}{f'  (aim: {aim})' if aim else ''}")
        for mail in (mail for mail, is_true in mails if misses and is_true != is_good):
            job = jobs.get(mail.message_id)
            outcome = f"{job.folder}, {time_of(job)}: {job.reason}" if job else "undecided"
            print(f"    {mail.id} {mail.fields['subject']} -> {outcome}")


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.prompts", description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", type=Path, help="whose [llm] to use; by default your own")
    source.add_argument("--write", type=Path, metavar="REQUESTS", help="write them, and ask nobody")
    source.add_argument("--answers", type=Path, help="score this file of answers")
    parser.add_argument("--part", choices=cases.PARTS, default="open", help="default: open")
    parser.add_argument("--misses", action="store_true", help="list each mail that went wrong")
    options = parser.parse_args(arguments)
    logs.configure(logging.WARNING, errors=False)
    chosen = cases.load(options.part)
    try:
        if options.write:
            write_requests(chosen, options.write)
        elif options.answers:
            report(chosen, play_answers(chosen, options.answers), misses=options.misses)
        else:
            llm = load_config(options.config).llm
            jobs = play(chosen, llm=llm)
            report(chosen, jobs, misses=options.misses)
            asked = (jobs[key] for case in chosen if (key := case.mail.message_id) in jobs)
            print(f"{llm.model} has cost ${sum(job.effort.cost_usd for job in asked):.3f}.")
    except (EnvoyError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
