// What a program printed, as a terminal shows it: a progress bar in its last state, and colors in place of their codes.
import { el } from "./dom.js";

const maxColumn = 500; // to which an escape code may move the cursor
const tones = { 1: "bad", 2: "good", 3: "warn", 4: "busy", 5: "magenta", 6: "cyan" }; // by the last digit of a color's code

// A piece is a control sequence, a title or link, another escape code, or one character.
const pieces = /\x1b\[([0-?]*)[ -/]*([@-~]|$)|\x1b\][^\x07\x1b\n]*\x07?|\x1b[ -/]*[0-~]?|[^]/gu;

// terminal returns text and elements.
export function terminal(text) {
  if (!/[\0-\b\v-\x1f]/.test(text)) return text.trimEnd();
  const screen = new Screen();
  for (const [piece, args, command] of text.matchAll(pieces)) {
    if (command) screen.obey(command, args.split(";").map((arg) => parseInt(arg) || 0));
    else if (!piece.startsWith("\x1b")) screen.type(piece);
  }
  const lines = screen.lines.slice(0, screen.lines.findLastIndex((line) => line.some(Boolean)) + 1);
  return lines.map((line, i) => [i > 0 && "\n", spans(line)]);
}

class Screen {
  lines = [[]]; // of {char, classes}, with holes where nothing is printed
  row = 0;
  column = 0;
  tone = "";
  bold = false;

  type(char) {
    if (char === "\n") {
      this.lines[++this.row] ??= [];
      this.column = 0;
    } else if (char === "\r") {
      this.column = 0;
    } else if (char === "\b") {
      this.column = Math.max(this.column - 1, 0);
    } else if (char >= " " || char === "\t") {
      this.lines[this.row][this.column++] = { char, classes: `${this.tone}${this.bold ? ".bold" : ""}` };
    }
  }

  obey(command, args) {
    const n = args[0] || 1;
    const line = this.lines[this.row];
    switch (command) {
      case "A": return this.moveTo(this.row - n, this.column);
      case "B": return this.moveTo(this.row + n, this.column);
      case "C": return this.moveTo(this.row, this.column + n);
      case "D": return this.moveTo(this.row, this.column - n);
      case "F": return this.moveTo(this.row - n, 0);
      case "G": return this.moveTo(this.row, n - 1);
      case "J": return args[0] || (line.splice(this.column), this.lines.splice(this.row + 1)); // never what is above, which may be the error
      case "K": return args[0] === 1 ? line.fill(undefined, 0, this.column + 1) : line.splice(args[0] ? 0 : this.column);
      case "m": return this.setStyle(args);
    }
  }

  moveTo(row, column) {
    this.row = Math.max(Math.min(row, this.lines.length - 1), 0);
    this.column = Math.max(Math.min(column, Math.max(this.column, maxColumn)), 0);
  }

  setStyle(codes) {
    while (codes.length) {
      const code = codes.shift();
      if (code === 0 || code === 1 || code === 22) this.bold = code === 1;
      if (code === 0 || /^[39]\d$/.test(code)) this.tone = tones[code % 10] ? `.${tones[code % 10]}` : "";
      if (code === 38 || code === 48) codes.splice(0, codes[0] === 2 ? 4 : 2); // a color that may not suit the page
    }
  }
}

function spans(line) {
  const runs = [];
  for (const { char, classes } of Array.from(line, (cell) => cell ?? { char: " ", classes: "" })) {
    if (runs.at(-1)?.classes !== classes) runs.push({ classes, text: "" });
    runs.at(-1).text += char;
  }
  return runs.map(({ classes, text }) => (classes ? el(`span${classes}`, text) : text));
}

// output shows what a program printed, scrolled to its end, where a traceback names the error.
export const output = (text) => el("pre.output", { tabindex: -1 }, el("span", terminal(text)));

// messageLine shows a line that may quote what a program printed.
export const messageLine = (text) => el("bdi.name", terminal(text));
