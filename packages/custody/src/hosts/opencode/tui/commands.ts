// The plugin's keys and slash commands.
import { call, callOn, type JobRow } from "./remote.ts"
import { commands, type ViewContext } from "./ViewContext.ts"
import { isRunning, stateOf, titleOf } from "./describe.ts"

/** Lists the running jobs and then the ended ones, each from the newest. */
const list = async ({ tui, store, open, showError }: ViewContext): Promise<void> => {
  // The order is fixed when the list opens, so that another job cannot slide under the key that stops one.
  const rows = store
    .rows()
    .toReversed()
    .toSorted((a, b) => Number(isRunning(b)) - Number(isRunning(a)))
  const withRow = (id: string | undefined, use: (row: JobRow) => void): void =>
    rows
      .filter((row) => row.id === id)
      .map(store.latest)
      .forEach(use)
  const stop = (row: JobRow): void => void callOn(tui, row, "stop", {}).catch(showError)
  const chosen = tui.ui.dialog.select({
    title: "Terminals",
    get options() {
      return rows.map(store.latest).map((row) => ({ value: row.id, title: titleOf(row), footer: stateOf(row) }))
    },
    actions: [{ bind: "ctrl+d", title: "stop", onTrigger: (id) => withRow(id, stop) }],
  })
  tui.ui.dialog.set({ size: "large", centered: false })
  withRow(await chosen, open)
}

const answerFirst = ({ tui, store, answer }: ViewContext): void => {
  const [request] = store.requests()
  if (request === undefined) tui.ui.toast.show({ message: "No terminal is waiting for you.", variant: "info" })
  else answer(request)
}

/**
 * Moves the session's waiting calls to the background. It gives `false`, so that the host then moves its own work too,
 * such as a subagent.
 */
const moveToBackground = ({ tui, store, showError }: ViewContext): false => {
  const owner = store.session()
  const location = owner === undefined ? undefined : tui.data.session.get(owner)?.location
  if (owner !== undefined) call(tui, location, "background", { owner }).catch(showError)
  return false
}

/** The commands last as long as the view that adds them. */
export const addCommands = (views: ViewContext): void => {
  const { keymap } = views.tui
  const shared = { group: "Terminals", palette: true } as const
  keymap.layer(() => ({
    mode: "global",
    commands: [
      {
        ...shared,
        id: commands.list,
        title: "List the agent's terminals",
        bind: "<leader>j",
        slash: { name: "terminals" },
        run: () => void list(views),
      },
      {
        ...shared,
        id: commands.answer,
        title: "Answer a terminal",
        bind: "<leader>p",
        slash: { name: "answer" },
        run: () => answerFirst(views),
      },
    ],
  }))
  // Under the host's own id, this has whatever key the user has given to that command.
  keymap.layer(() => ({
    priority: 1,
    commands: [
      { id: "session.background", title: "Move running work to the background", run: () => moveToBackground(views) },
    ],
  }))
}
