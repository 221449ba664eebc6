// The tab stops that a program has set, as a text with a "T" in the column of each.

/** A stop in every eighth column of the widest grid. */
export const usualStops: string = "T       ".repeat(512)

/** Sets or clears one stop. It gives `usualStops` itself if the stops are the usual ones again, as after `reset`. */
export const withStop = (stops: string, column: number, isSet: boolean, cols: number): string => {
  const changed = stops.slice(0, column).padEnd(column) + (isSet ? "T" : " ") + stops.slice(column + 1)
  return changed.slice(1, cols).trimEnd() === usualStops.slice(1, cols).trimEnd() ? usualStops : changed
}

/** The column that lies this many stops on, or back for a negative count. The ends of the row are stops too. */
export const stopFrom = (stops: string, column: number, count: number, cols: number): number => {
  for (; count < 0 && column > 0; count++) column = Math.max(0, stops.lastIndexOf("T", column - 1))
  for (; count > 0 && column < cols - 1; count--) {
    const next = stops.indexOf("T", column + 1)
    column = next < 0 ? cols - 1 : next
  }
  return column
}
