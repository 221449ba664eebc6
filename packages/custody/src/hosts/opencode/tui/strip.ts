// The strip above the prompt. It shows requests, failures, and running jobs that the host's own views do not show.
import type { RequestRow } from "./JobStore.ts"
import { bold, box, each, line, text, when } from "./elements.ts"
import { followTail } from "./following.ts"
import type { Colour, Element } from "./host.ts"
import type { JobRow } from "./remote.ts"
import { howTo, type ViewContext } from "./ViewContext.ts"
import { hasFailed, isRunning, oneLine, stateOf, titleOf } from "./describe.ts"

const tailLines = 4

const card = (colour: () => Colour, onMouseUp: () => void, ...children: ReadonlyArray<Element>): Element =>
  box({ border: ["left"], borderColor: colour, paddingLeft: 2, marginBottom: 1, onMouseUp }, ...children)

const requestCard = ({ tui, colours, answer }: ViewContext, request: () => RequestRow): Element =>
  card(
    colours.warning,
    () => answer(request()),
    line(() => `A terminal needs your answer · ${titleOf(request())}`, colours.warning, bold),
    text(() => oneLine(request().message), colours.base, { maxHeight: 2 }),
    text(() => `Answer with ${howTo(tui, "answer")}. What you type in the chat goes to the model.`, colours.muted),
  )

const outputCard = ({ tui, colours, open }: ViewContext, row: () => JobRow): Element => {
  const colour = (): Colour => (isRunning(row()) ? colours.muted() : colours.error())
  const tail = followTail(tui, row, tailLines)
  return card(
    colour,
    () => open(row()),
    line(() => `Terminal ${stateOf(row())} · ${titleOf(row())}`, colour),
    text(() => tail() || "(no output)", colours.muted, { wrapMode: "none", maxHeight: tailLines }),
  )
}

export const strip = (views: ViewContext, session: string): Element => {
  const { tui, store, colours } = views
  const endOf = ({ startedAt, duration }: JobRow): number => startedAt + Number(duration)
  const lastPrompt = (): number =>
    tui.data.session.message.list(session).findLast(({ type }) => type === "user")?.time.created ?? 0
  /** The latest failure stays until the user opens it or sends another prompt. */
  const failure = (): ReadonlyArray<JobRow> =>
    store
      .rows()
      .filter((row) => hasFailed(row) && endOf(row) >= lastPrompt() && !views.isSeen(row))
      .toSorted((a, b) => endOf(a) - endOf(b))
      .slice(-1)
  const unlisted = (): ReadonlyArray<JobRow> => (views.isInHostViews() ? [] : store.rows().filter(isRunning))
  /** The host draws live output for `shell` alone, so that of a terminal on which a call waits is shown here. */
  const awaited = (): ReadonlyArray<JobRow> =>
    store
      .rows()
      .filter((row) => isRunning(row) && row.awaited === true && !(row.foreground === true && views.isInHostViews()))
      .slice(-1)

  return box(
    {},
    each(failure, (row) => outputCard(views, row)),
    each(awaited, (row) => outputCard(views, row)),
    when(
      () => unlisted().length > 0,
      () => line(() => `${unlisted().length} running · ${howTo(tui, "list")}`, colours.muted, { marginLeft: 3 }),
    ),
    each(
      () => store.requests().slice(0, 2),
      (request) => requestCard(views, request),
    ),
  )
}
