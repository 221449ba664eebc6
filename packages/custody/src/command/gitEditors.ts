// The editors that git gets in an unattended job. They are variables, so that git's configuration reads as it is.

/**
 * A function that runs the editor which the command itself has set, with `-c` or `GIT_CONFIG_COUNT`. Without one, it leaves
 * the file as it is if the shell condition `isReady` holds, and otherwise fails.
 */
const editor = (name: string, setting: string, isReady: string, task: string): string =>
  `${name}() { case $(git config --show-origin ${setting}) in ` +
  `"command line:"*) eval "$(git config ${setting})" '"$@"';; ` +
  `*) ${isReady} || { echo "Nobody can ${task}. Pass git -c ${setting}=COMMAND." >&2; false; };; esac; }`

/** A message that git has prepared, as for a merge, is accepted, unless a rebase was told to reword it. */
const isPrepared = '! tail -n 1 "${1%/*}/rebase-merge/done" 2>/dev/null | grep -Eq "^r(eword)? "'

/** A list that --autosquash or --exec has edited is accepted. If nothing was squashed, only git's arguments show that. */
const isEdited =
  'grep -Eq "^(f|fixup|s|squash|x|exec) " "$1" || ' +
  '{ tr "\\0" " " </proc/$PPID/cmdline || ps -ww -o args= -p $PPID; } 2>/dev/null | ' +
  'grep -Eiq " (--autosquash|rebase.autosquash(=true)?)( |$)"'

/** Git prints an editor that has failed, so the functions are in a variable of their own. */
export const gitEditors = {
  CUSTODY_EDITORS: [
    editor("edit_message", "core.editor", isPrepared, "reword this"),
    editor("edit_list", "sequence.editor", isEdited, "edit this list"),
  ].join("; "),
  GIT_EDITOR: 'eval "$CUSTODY_EDITORS"; edit_message',
  GIT_SEQUENCE_EDITOR: 'eval "$CUSTODY_EDITORS"; edit_list',
}
