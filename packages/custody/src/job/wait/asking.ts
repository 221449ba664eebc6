// Judges whether what a job shows reads as a question. That a job listens to its input is not enough, since a program
// with an event loop listens even while it works.

export interface VisibleText {
  readonly lines: ReadonlyArray<string>
  readonly cursor: { readonly row: number; readonly col: number }
  readonly alternate: boolean
}

const invitation = /\b(?:press|hit)\s+(?:any|the|enter|return|space|esc|ctrl|[<[("'`]|\S(?:\s|$))/i
/** Such as "Installing...", "45%" or "⠋ Building", but not the "... " with which a REPL asks for more. */
const state = /[^\s.]\s?(?:\.{3,}|…)$|\d%$|^\s*[\u2800-\u28ff]/
/** Such as "Name:", "Continue?" or "Overwrite? (y/n)". */
const question = /[?:？：]$|\?\s*[[(][^?]*[\])]$|[[(]y(?:es)?\/no?[\])]$/i

/** For comparing what was written with what is shown. A terminal wraps a long line, and shows a tab as spaces. */
export const withoutBlanks = (text: string): string => text.replace(/\s+/g, "")

/** `fresh` is the text that the job has written since its last input. */
export const isAsking = ({ lines, cursor, alternate }: VisibleText, fresh: string): boolean => {
  const lastRow = lines.findLastIndex((line) => line.trim() !== "")
  const last = lines[lastRow]?.trimEnd().slice(-200)
  if (last === undefined) return false
  // A full-screen program, or a form with the cursor in one of its fields.
  if (alternate || (cursor.row < lastRow && cursor.col > 0)) return true
  // An unfinished line.
  if (cursor.row === lastRow && cursor.col > 0) return !state.test(last) || invitation.test(last) || last.includes("?")
  // A menu that is drawn below its question, which is marked while it is open.
  const block = lines.slice(lines.findLastIndex((line, row) => row < lastRow && line.trim() === "") + 1, lastRow + 1)
  if (last.startsWith("└") && /^[◆▲]/.test(block.findLast((line) => /^[◆▲◇■]/.test(line)) ?? "")) return true
  // A finished line counts by its wording, unless it is the question that the last input has answered.
  return (question.test(last) || invitation.test(last)) && withoutBlanks(fresh).includes(withoutBlanks(last))
}
