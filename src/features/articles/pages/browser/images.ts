// Pasting, dropping or choosing an image in a Markdown field.
import { perform } from "../../../../doors/web/browser/actions.js";
import { announceFailure, closest, element } from "../../../../doors/web/browser/dom.js";
import { showProblem } from "../../../../doors/web/browser/problems.js";

type Target = { form: HTMLFormElement; control: HTMLElement; area: HTMLTextAreaElement };

function targetOf(inner: EventTarget | null): Target | undefined {
  const form = closest<HTMLFormElement>(inner, "form");
  const control = form?.querySelector<HTMLElement>("[data-images]");
  const area = form?.querySelector<HTMLTextAreaElement>(`textarea[name="${control?.dataset.field}"]`);
  return form && control && area ? { form, control, area } : undefined;
}

const sizeOf = (bytes: number): string =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KB` : `${Math.ceil((bytes / 2 ** 20) * 10) / 10} MB`;

const base64Of = (file: File): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",").at(-1) ?? "");
    reader.onerror = () => reject(new Error(`“${file.name}” could not be read.`));
    reader.readAsDataURL(file);
  });

/** Gives the Markdown that shows it. */
async function store({ form, control }: Target, file: File): Promise<string> {
  const most = Number(control.dataset.mostBytes || Number.POSITIVE_INFINITY);
  if (file.size > most)
    throw new Error(
      `“${file.name}” is ${sizeOf(file.size)}, and an image can be up to ${sizeOf(most)}. Make it smaller.`,
    );
  const fields = { slug: [control.dataset.images ?? ""], name: [file.name], base64: [await base64Of(file)] };
  const { set, problem, show } = await perform(form, "article-image", fields);
  if (set?.markdown) return set.markdown;
  const reason = show ? "waits for approval" : "was not added, since the server did not answer";
  throw new Error(problem?.message ?? `“${file.name}” ${reason}.`);
}

/** Each form's files go up one after another. */
const uploads = new WeakMap<HTMLFormElement, Promise<void>>();

async function addImages(target: Target, files: File[]): Promise<void> {
  const { form, control, area } = target;
  showProblem(form);
  // Saving now would leave the image out.
  area.setCustomValidity("Wait until the image is added.");
  control.ariaBusy = "true";
  const problems: string[] = [];
  for (const file of files) {
    try {
      area.setRangeText(await store(target, file), area.selectionEnd, area.selectionEnd, "end");
      area.dispatchEvent(new Event("input", { bubbles: true }));
    } catch (error) {
      problems.push((error as Error).message);
    }
  }
  area.setCustomValidity("");
  control.ariaBusy = null;
  if (problems.length > 0) return showProblem(form, { message: problems.join(" "), field: area.name });
  area.focus();
  form.querySelector<HTMLElement>("[value=preview]")?.click();
}

function enqueue(target: Target, files: Iterable<File>): void {
  const all = [...files];
  const earlier = uploads.get(target.form) ?? Promise.resolve();
  uploads.set(target.form, earlier.then(() => addImages(target, all)).catch(announceFailure));
}

export function watchImages(): void {
  document.addEventListener("click", (event) => {
    const target = closest(event.target, "[data-images]") && targetOf(event.target);
    if (!target) return;
    const chooser = element("input", { type: "file", accept: "image/*", multiple: true });
    chooser.addEventListener("change", () => enqueue(target, chooser.files ?? []));
    chooser.click();
  });
  document.addEventListener("paste", (event) => {
    const target = targetOf(event.target);
    const { files, types } = event.clipboardData ?? new DataTransfer();
    // An office program offers a picture of the text that was copied, too.
    const isText = types.includes("text/plain") && types.includes("text/html");
    if (target?.area !== event.target || !target || files.length === 0 || isText) return;
    event.preventDefault();
    enqueue(target, files);
  });
  document.addEventListener("dragover", (event) => {
    if (targetOf(event.target) && event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
  document.addEventListener("drop", (event) => {
    const target = targetOf(event.target);
    if (!target || !event.dataTransfer?.files.length) return;
    event.preventDefault();
    enqueue(target, event.dataTransfer.files);
  });
}
