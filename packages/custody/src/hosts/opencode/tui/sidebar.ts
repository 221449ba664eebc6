// The session's terminals, in the host's sidebar.
import { bold, box, each, line, when } from "./elements.ts"
import type { Colour, Element } from "./host.ts"
import type { JobRow } from "./remote.ts"
import type { Colours, ViewContext } from "./ViewContext.ts"
import { hasFailed, isRunning, labelOf, stateOf } from "./describe.ts"

/** The list dialog has the others. */
const mostEnded = 3

const colourOf = (colours: Colours, row: JobRow): Colour =>
  isRunning(row) ? colours.success() : hasFailed(row) ? colours.error() : colours.muted()

export const sidebar = ({ store, colours, open }: ViewContext): Element => {
  const terminals = (): ReadonlyArray<JobRow> => store.rows().filter(({ foreground }) => foreground !== true)
  const shown = (): ReadonlyArray<JobRow> => [
    ...terminals().filter(isRunning),
    ...terminals()
      .filter((row) => !isRunning(row))
      .slice(-mostEnded),
  ]
  const entry = (row: () => JobRow): Element =>
    box(
      { onMouseUp: () => open(row()) },
      line(() => labelOf(row()), colours.base),
      line(
        () => `  ${stateOf(row())}`,
        () => colourOf(colours, row()),
      ),
    )
  return box(
    {},
    when(
      () => shown().length > 0,
      () => box({}, line("Terminals", colours.base, bold), each(shown, entry)),
    ),
  )
}
