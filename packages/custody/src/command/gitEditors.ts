// The editors that git gets in an unattended job. They are variables, so that git's configuration reads as it is.

/**
 * A script that runs the editor which the command itself has set, with `-c` or `GIT_CONFIG_COUNT`. Without one, it leaves
 * the file as it is if the shell condition `isReady` holds, and otherwise fails.
 */
const editor = (setting: string, isReady: string, task: string): string =>
  `f() { case $(git config --show-origin ${setting}) in ` +
  `"command line:"*) eval "$(git config ${setting})" '"$@"';; ` +
  `*) ${isReady} || { echo "Nobody can ${task}. Pass git -c ${setting}=COMMAND." >&2; false; };; esac; }; f`

/** A message that git has prepared, as for a merge, is accepted, unless a rebase was told to reword it. */
const isPrepared = '! tail -n 1 "${1%/*}/rebase-merge/done" 2>/dev/null | grep -Eq "^r(eword)? "'

/** A list that --autosquash or --exec has edited is accepted. If nothing was squashed, only git's arguments show that. */
const isEdited =
  'grep -Eq "^(f|fixup|s|squash|x|exec) " "$1" || ' +
  '{ tr "\\0" " " </proc/$PPID/cmdline || ps -ww -o args= -p $PPID; } 2>/dev/null | ' +
  'grep -Eiq " (--autosquash|rebase.autosquash(=true)?)( |$)"'

export const gitEditors = {
  GIT_EDITOR: editor("core.editor", isPrepared, "reword this"),
  GIT_SEQUENCE_EDITOR: editor("sequence.editor", isEdited, "edit this list"),
}
