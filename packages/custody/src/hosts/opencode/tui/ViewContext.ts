import type { JobStore, RequestRow } from "./JobStore.ts"
import type { Colour, Tui } from "./host.ts"
import type { JobRow } from "./remote.ts"

/** The theme's colours. Each is a function, so that an element follows a change of theme. */
export type Colours = Readonly<Record<"base" | "muted" | "success" | "warning" | "error" | "raised", () => Colour>>

export const coloursOf = (tui: Tui): Colours => ({
  base: () => tui.theme.text.base,
  muted: () => tui.theme.text.muted,
  success: () => tui.theme.text.feedback.success.base,
  warning: () => tui.theme.text.feedback.warning.base,
  error: () => tui.theme.text.feedback.error.base,
  raised: () => tui.theme.background.raised.base,
})

/** What every view works with. */
export interface ViewContext {
  readonly tui: Tui
  readonly store: JobStore
  readonly colours: Colours
  /** Opens a job's live screen if it is running on a PTY, and otherwise its output. */
  readonly open: (row: JobRow) => void
  /** Opens the dialog in which the user answers a request. */
  readonly answer: (request: RequestRow) => void
  /** Closes a job's screen or output. If the job has an open request, that dialog takes its place. */
  readonly leave: (row: JobRow) => void
  /** Whether the user has opened a job since it ended. */
  readonly isSeen: (row: JobRow) => boolean
  /** Whether the host's own views of shell commands show the running jobs. */
  readonly isInHostViews: () => boolean
  /** Tells the user why something failed. */
  readonly showError: (error: unknown) => void
}

/** The ids of the plugin's commands, by which the user's config can rebind them. */
export const commands = { list: "custody.terminals", answer: "custody.answer" }

/** How to run a command: its key, if it has one, and its slash command. */
export const howTo = ({ keymap }: Tui, command: keyof typeof commands): string =>
  [keymap.shortcuts(commands[command])[0], command === "list" ? "/terminals" : "/answer"].filter(Boolean).join(" or ")
