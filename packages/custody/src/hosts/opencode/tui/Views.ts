import type { Board, Request } from "./Board.ts"
import type { Tui } from "./host.ts"
import type { Row } from "./remote.ts"
import type { Tones } from "./tones.ts"

/** What every view works with. */
export interface Views {
  readonly tui: Tui
  readonly board: Board
  readonly tones: Tones
  /** Opens a job's live screen if it is running on a PTY, and otherwise its output. */
  readonly open: (row: Row) => void
  /** Opens the dialog in which the person answers a request. */
  readonly answer: (request: Request) => void
  /** Closes a job's screen or output. If the job has an open request, that dialog takes its place. */
  readonly leave: (row: Row) => void
  /** Whether the person has opened a job since it ended. */
  readonly isSeen: (row: Row) => boolean
  /** Whether the host's own views of shell commands show the running jobs. */
  readonly isInHostViews: () => boolean
  /** Tells the person why something failed. */
  readonly complain: (error: unknown) => void
}

/** The ids of the plugin's commands, by which the person's config can rebind them. */
export const commands = { list: "custody.terminals", answer: "custody.answer" }

/** How to run a command: its key, if it has one, and its slash command. */
export const howTo = ({ keymap }: Tui, command: keyof typeof commands): string =>
  [keymap.shortcuts(commands[command])[0], command === "list" ? "/terminals" : "/answer"].filter(Boolean).join(" or ")
