"""The git commands that only read, given a repository that `repository` finds harmless."""

import os
import re

from bosal.engine.host.commands.options import Given, Options
from bosal.engine.host.commands.uses import Survey, Use

_SUMMARIES = "stat? numstat shortstat name-only name-status summary compact-summary dirstat? quiet no-patch "
_LOOKS = "format? pretty? oneline graph color? decorate? "
_HISTORY = Options(
    "#bipsuwzEFRM::C::U::n:S:G:",
    _SUMMARIES + _LOOKS + "patch cached staged merge-base check exit-code unified? word-diff? color-words? no-color "
    "diff-filter= find-renames? no-renames ignore-all-space ignore-space-change ignore-space-at-eol no-ext-diff "
    "ignore-blank-lines ignore-cr-at-eol no-textconv minimal patience histogram function-context no-prefix all "
    "branches? tags? remotes? max-count= skip= since= until= after= before= author= committer= grep= date= reverse "
    "merges no-merges first-parent follow abbrev-commit abbrev? no-decorate left-right topo-order date-order "
    "regexp-ignore-case all-match count",
)
_REFS = "list sort= contains? merged? no-merged? points-at= format= color? no-color "
# These show no file's content.
_LISTINGS = {
    "status": Options("sbzu::", "short branch long porcelain? untracked-files? ignored? show-stash no-renames"),
    "ls-files": Options("cdimostuvz", "cached deleted modified others ignored stage exclude-standard full-name eol"),
    "ls-tree": Options("dlrtz", "name-only full-name full-tree long"),
    "rev-parse": Options(
        "q", "verify quiet short? abbrev-ref? symbolic-full-name show-toplevel show-prefix git-dir is-inside-work-tree"
    ),
    "rev-list": Options("#n:", "count all max-count= left-right first-parent no-merges reverse since="),
    "merge-base": Options("a", "all is-ancestor fork-point"),
    "describe": Options("", "tags always long all abbrev? exact-match match= dirty?"),
    "shortlog": Options("#sne", "summary numbered email all no-merges since="),
    "check-ignore": Options("nqv", "verbose quiet no-index"),
    "show-ref": Options("", "heads tags head"),
    "branch": Options("alrv", _REFS + "all remotes verbose show-current"),
    "tag": Options("ln::", _REFS),
}
_BLAME = Options("celnpstwL:", "porcelain line-porcelain date= show-email")
_GREP = Options(
    "#cEFhHiIlLnoPqvwzA:B:C:e:m:",
    "cached line-number ignore-case word-regexp count name-only files-with-matches fixed-strings extended-regexp "
    "perl-regexp invert-match heading break color? no-color",
)
_WHOLE = re.compile(r"--version|version|remote(?: -v)?|stash list|worktree list|reflog(?: -\d+| -n \d+)?")
_SIGNATURES = re.compile(r"%[-+ ]?G|%\(\*?signature")  # checking one starts gpg


def git(words: list[str]) -> Use:
    folder = ""
    while words[:1] in (["--no-pager"], ["-P"], ["--no-optional-locks"]) or (words[:1] == ["-C"] and words[1:]):
        folder, words = (os.path.join(folder, words[1]), words[2:]) if words[0] == "-C" else (folder, words[1:])
    name, *rest = words or [""]
    if name in ("diff", "log", "show"):
        use = _history(name, _HISTORY.read(rest))
    elif name in _LISTINGS:
        given = _LISTINGS[name].read(rest)
        creates = name in ("branch", "tag") and given.operands and not given.has("-l", "--list")
        use = Use(given.known and not creates, names=given.operands)
    elif name == "blame":
        given = _BLAME.read(rest)
        use = Use(given.known, contents=given.operands)
    elif name == "grep":
        use = _grep(_GREP.read(rest))
    elif _WHOLE.fullmatch(" ".join(words)):
        use = Use()
    else:
        return Use(False)
    use.pure &= not any(map(_SIGNATURES.search, rest))
    use.git_folder = folder
    return use


def _history(name: str, given: Given) -> Use:
    end = len(given.operands) if given.dashes is None else given.dashes
    leading, paths = given.operands[:end], given.operands[end:]
    blobs = [word for word in leading if re.match(r"[^:]+:|:[^!^(]", word)]
    use = Use(given.known, names=[word for word in given.operands if word not in blobs])
    patches = given.has("-p", "-u", "-U", "-S", "-G", "--patch", "--unified", "--check", "--word-diff", "--color-words")
    summary = given.has("-s", *(f"--{option.rstrip('?')}" for option in _SUMMARIES.replace("quiet", "").split()))
    if blobs:
        # `REVISION:path` names a file outright. Beside anything else, it could be one side of a diff of folders.
        use.pure &= name == "show" and blobs == given.operands and not any(re.search("[{]|^:/", b) for b in blobs)
        use.surveys = [Survey("git", [], stored=[re.sub(r"^(:\d)?[^:]*:", "", blob) for blob in blobs], from_top=True)]
        return use
    survey = Survey("git", [], from_top=True, objects=[] if name == "log" else leading)
    if patches or (name != "log" and not summary):
        dropped = {f"--{option.rstrip('?')}" for option in (_SUMMARIES + _LOOKS).split()} | {"-s", "--check"}
        kept = [word for option in given.options if option[0] not in dropped for word in _HISTORY.spelt(*option)]
        ending = [] if given.dashes is None else ["--", *paths]
        form = [] if name == "diff" else ["--format="]
        survey.names = [name, *given.counts, *kept, *form, "--name-status", "--no-relative", "-z", *leading, *ending]
    use.surveys = [survey]
    return use


def _grep(given: Given) -> Use:
    first = 0 if given.has("-e") else 1
    paths = given.operands[first:]
    rest = ["-z", *(["--cached"] if given.has("--cached") else []), "--", *paths]
    survey = Survey("git", ["ls-files", "-z", "--", *paths], ["grep", "-lF", "-e", "PRIVATE KEY-----", *rest])
    # Ahead of `--`, a word may be a revision, whose files are not those on the disk.
    survey.objects = given.operands[first : given.dashes]
    survey.refused = ("blob", "tree", "commit", "tag")
    return Use(given.known, names=paths, surveys=[survey])
