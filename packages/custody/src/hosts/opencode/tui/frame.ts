import { bold, box, line, text } from "./elements.ts"
import type { Element } from "./host.ts"
import type { Row } from "./remote.ts"
import type { Views } from "./Views.ts"
import { stateOf, titleOf } from "./wording.ts"

interface Frame {
  readonly row: Row
  /** The keys that work, for the last row. */
  readonly hints: () => string
  /** Without one, it is as wide as the host's widest dialog. */
  readonly width?: () => number
}

/** A dialog about one job: its title and state, the body, and the keys. */
export const frame = (
  { tui, board, tones }: Views,
  { row, hints, width }: Frame,
  ...body: ReadonlyArray<Element | (() => Element | undefined)>
): Element => {
  tui.ui.dialog.set({ size: "xlarge", centered: true })
  const sized = width && { width, alignSelf: "center", marginTop: -1, paddingTop: 1 }
  return box(
    {
      paddingLeft: 2,
      paddingRight: 2,
      paddingBottom: 1,
      backgroundColor: tones.raised,
      ...sized,
    },
    box(
      { flexDirection: "row", gap: 2 },
      line(titleOf(row), tones.base, { ...bold, flexGrow: 1, flexShrink: 1 }),
      line(() => stateOf(board.latest(row)), tones.muted),
    ),
    ...body,
    text(hints, tones.muted),
  )
}
