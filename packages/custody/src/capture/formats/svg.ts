// A terminal's screen as a picture. Its text stays text: it can be searched and copied, and is never read as markup.
import type { IBufferCell, IBufferLine, Terminal } from "@xterm/headless"
import type { Steps } from "../../model/steps.ts"

/** The usual monospace fonts are 0.602 of their size wide. */
const [fontSize, cellWidth, cellHeight, baseline, margin] = [14.95, 9, 18, 14, 12]
const [foreground, background] = ["#e5e5e5", "#16161a"]
const fonts = "'DejaVu Sans Mono', Menlo, Consolas, 'Liberation Mono', monospace"

const named = ["#000000", "#e0504f", "#3fbf6f", "#d9b845", "#4f8fe8", "#c068d0", "#35b8cc", "#e5e5e5"]
const bright = ["#77777f", "#ff7370", "#62e092", "#f5dc6a", "#7fb2ff", "#e08fee", "#62dcee", "#ffffff"]

const hex = (rgb: number): string => `#${rgb.toString(16).padStart(6, "0")}`

/** xterm's 256 colours: sixteen with names, a cube of six levels, and a ramp of greys. */
const paletteColour = (index: number): string => {
  if (index < 16) return (index < 8 ? named : bright)[index % 8] ?? foreground
  if (index >= 232) return hex((8 + (index - 232) * 10) * 0x010101)
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6)
  return hex(levels.reduce((rgb, level) => (rgb << 8) | (level === 0 ? 0 : 55 + level * 40), 0))
}

interface Look {
  readonly paper: string
  /** The attributes of its `tspan`. */
  readonly ink: string
}

const lookOf = (cell: IBufferCell): Look => {
  const [fg, bg] = [cell.getFgColor(), cell.getBgColor()]
  const colours = [
    cell.isFgRGB() ? hex(fg) : cell.isFgPalette() ? paletteColour(fg) : foreground,
    cell.isBgRGB() ? hex(bg) : cell.isBgPalette() ? paletteColour(bg) : background,
  ]
  const [fill, paper = background] = cell.isInverse() ? colours.reverse() : colours
  const lines = [cell.isUnderline() && "underline", cell.isStrikethrough() && "line-through"].filter(Boolean)
  const attributes = [
    fill !== foreground && ` fill="${fill}"`,
    cell.isBold() && ' font-weight="bold"',
    cell.isItalic() && ' font-style="italic"',
    cell.isDim() && ' fill-opacity="0.6"',
    lines.length > 0 && ` text-decoration="${lines.join(" ")}"`,
  ]
  return { paper, ink: attributes.filter(Boolean).join("") }
}

/** Neighbouring cells that look alike. */
interface Run extends Look {
  readonly col: number
  /** Only ASCII is sure to be one cell wide in the viewer's font, so any other character is placed by itself. */
  readonly ascii: boolean
  width: number
  text: string
}

const runsOf = (line: IBufferLine | undefined, cols: number): ReadonlyArray<Run> => {
  const runs: Array<Run> = []
  for (let col = 0; col < cols; col++) {
    const cell = line?.getCell(col)
    if (cell === undefined || cell.getWidth() === 0) continue
    const text = (cell.isInvisible() ? "" : cell.getChars()) || " "
    const run = { ...lookOf(cell), col, text, width: cell.getWidth(), ascii: /^[ -~]$/.test(text) }
    const last = runs.at(-1)
    if (last?.ascii && run.ascii && last.ink === run.ink && last.paper === run.paper) {
      last.text += text
      last.width += run.width
    } else runs.push(run)
  }
  return runs
}

const entities: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" }

/** XML has no way to write the last three kinds of character. */
const escaped = (text: string): string =>
  text.toWellFormed().replace(/[&<>\x00-\x1f\ufffe\uffff]/g, (character) => entities[character] ?? "\ufffd")

const box = (row: number, col: number, width: number, paint: string): string =>
  `<rect x="${margin + col * cellWidth}" y="${margin + row * cellHeight}" width="${width * cellWidth}" ` +
  `height="${cellHeight}" ${paint}/>`

const papersOf = (runs: ReadonlyArray<Run>, row: number): ReadonlyArray<string> =>
  runs.filter(({ paper }) => paper !== background).map((run) => box(row, run.col, run.width, `fill="${run.paper}"`))

const textOf = (runs: ReadonlyArray<Run>, row: number): ReadonlyArray<string> => {
  const shown = runs.slice(0, runs.findLastIndex(({ text }) => text.trim() !== "") + 1)
  const spans = shown.map(({ col, ink, text }, index) => {
    const content = escaped(index === shown.length - 1 ? text.trimEnd() : text)
    return `<tspan x="${margin + col * cellWidth}"${ink}>${content}</tspan>`
  })
  const y = margin + row * cellHeight + baseline
  return spans.length === 0 ? [] : [`<text y="${y}" xml:space="preserve">${spans.join("")}</text>`]
}

export function* svgOf({ cols, rows, buffer: { active } }: Terminal): Steps<string> {
  const [papers, texts]: [Array<string>, Array<string>] = [[], []]
  for (let row = 0; row < rows; row++) {
    const runs = runsOf(active.getLine(active.baseY + row), cols)
    papers.push(...papersOf(runs, row))
    texts.push(...textOf(runs, row))
    yield
  }
  const [width, height] = [cols * cellWidth + 2 * margin, rows * cellHeight + 2 * margin]
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">`,
    `<rect width="${width}" height="${height}" rx="6" fill="${background}"/>`,
    '<g shape-rendering="crispEdges">',
    ...papers,
    "</g>",
    `<g font-family="${fonts}" font-size="${fontSize}" fill="${foreground}" style="white-space:pre">`,
    ...texts,
    "</g>",
    "</svg>\n",
  ].join("\n")
}
