// The strip above the prompt. It shows requests, failures, and running jobs that the host's own views do not show.
import type { Request } from "./Board.ts"
import { bold, box, each, line, text, when } from "./elements.ts"
import { followTail } from "./following.ts"
import type { Colour, Element } from "./host.ts"
import type { Row } from "./remote.ts"
import { howTo, type Views } from "./Views.ts"
import { hasFailed, isRunning, oneLine, stateOf, titleOf } from "./wording.ts"

const tailLines = 4

const card = (colour: () => Colour, onMouseUp: () => void, ...children: ReadonlyArray<Element>): Element =>
  box({ border: ["left"], borderColor: colour, paddingLeft: 2, marginBottom: 1, onMouseUp }, ...children)

const requestCard = ({ tui, tones, answer }: Views, request: () => Request): Element =>
  card(
    tones.warning,
    () => answer(request()),
    line(() => `A terminal needs your answer · ${titleOf(request())}`, tones.warning, bold),
    text(() => oneLine(request().message), tones.base, { maxHeight: 2 }),
    text(() => `Answer with ${howTo(tui, "answer")}. What you type in the chat goes to the model.`, tones.muted),
  )

const outputCard = ({ tui, tones, open }: Views, row: () => Row): Element => {
  const colour = (): Colour => (isRunning(row()) ? tones.muted() : tones.error())
  const tail = followTail(tui, row, tailLines)
  return card(
    colour,
    () => open(row()),
    line(() => `Terminal ${stateOf(row())} · ${titleOf(row())}`, colour),
    text(() => tail() || "(no output)", tones.muted, { wrapMode: "none", maxHeight: tailLines }),
  )
}

export const strip = (views: Views, session: string): Element => {
  const { tui, board, tones } = views
  const endOf = ({ startedAt, duration }: Row): number => startedAt + Number(duration)
  const lastPrompt = (): number =>
    tui.data.session.message.list(session).findLast(({ type }) => type === "user")?.time.created ?? 0
  /** The latest failure stays until the person opens it or sends another prompt. */
  const failure = (): ReadonlyArray<Row> =>
    board
      .rows()
      .filter((row) => hasFailed(row) && endOf(row) >= lastPrompt() && !views.isSeen(row))
      .toSorted((a, b) => endOf(a) - endOf(b))
      .slice(-1)
  const unlisted = (): ReadonlyArray<Row> => (views.isInHostViews() ? [] : board.rows().filter(isRunning))

  return box(
    {},
    each(failure, (row) => outputCard(views, row)),
    each(
      () =>
        unlisted()
          .filter(({ foreground }) => foreground === true)
          .slice(-1),
      (row) => outputCard(views, row),
    ),
    when(
      () => unlisted().length > 0,
      () => line(() => `${unlisted().length} running · ${howTo(tui, "list")}`, tones.muted, { marginLeft: 3 }),
    ),
    each(
      () => board.requests().slice(0, 2),
      (request) => requestCard(views, request),
    ),
  )
}
