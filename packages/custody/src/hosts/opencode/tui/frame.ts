import { bold, box, line, text } from "./elements.ts"
import type { Element } from "./host.ts"
import type { JobRow } from "./remote.ts"
import type { ViewContext } from "./ViewContext.ts"
import { stateOf, titleOf } from "./describe.ts"

interface FrameOptions {
  readonly row: JobRow
  /** The keys that work, for the last row. */
  readonly hints: () => string
  /** Without one, it is as wide as the host's widest dialog. */
  readonly width?: () => number
}

/** A dialog about one job: its title and state, the body, and the keys. */
export const frame = (
  { tui, store, colours }: ViewContext,
  { row, hints, width }: FrameOptions,
  ...body: ReadonlyArray<Element | (() => Element | undefined)>
): Element => {
  tui.ui.dialog.set({ size: "xlarge", centered: true })
  const sized = width && { width, alignSelf: "center", marginTop: -1, paddingTop: 1 }
  return box(
    {
      paddingLeft: 2,
      paddingRight: 2,
      paddingBottom: 1,
      backgroundColor: colours.raised,
      ...sized,
    },
    box(
      { flexDirection: "row", gap: 2 },
      line(titleOf(row), colours.base, { ...bold, flexGrow: 1, flexShrink: 1 }),
      line(() => stateOf(store.latest(row)), colours.muted),
    ),
    ...body,
    text(hints, colours.muted),
  )
}
