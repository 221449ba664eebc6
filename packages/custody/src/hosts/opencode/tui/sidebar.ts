// The session's terminals, in the host's sidebar.
import { bold, box, each, line, when } from "./elements.ts"
import type { Colour, Element } from "./host.ts"
import type { Row } from "./remote.ts"
import type { Tones } from "./tones.ts"
import type { Views } from "./Views.ts"
import { hasFailed, isRunning, labelOf, stateOf } from "./wording.ts"

/** The list dialog has the others. */
const mostEnded = 3

const colourOf = (tones: Tones, row: Row): Colour =>
  isRunning(row) ? tones.success() : hasFailed(row) ? tones.error() : tones.muted()

export const sidebar = ({ board, tones, open }: Views): Element => {
  const terminals = (): ReadonlyArray<Row> => board.rows().filter(({ foreground }) => foreground !== true)
  const shown = (): ReadonlyArray<Row> => [
    ...terminals().filter(isRunning),
    ...terminals()
      .filter((row) => !isRunning(row))
      .slice(-mostEnded),
  ]
  const entry = (row: () => Row): Element =>
    box(
      { onMouseUp: () => open(row()) },
      line(() => labelOf(row()), tones.base),
      line(
        () => `  ${stateOf(row())}`,
        () => colourOf(tones, row()),
      ),
    )
  return box(
    {},
    when(
      () => shown().length > 0,
      () => box({}, line("Terminals", tones.base, bold), each(shown, entry)),
    ),
  )
}
