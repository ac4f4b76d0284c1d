// Files from a drop or a dialogue, each with its path.

export type Files = [path: string, file: Blob][];

export function chosenFiles(list: FileList | null): Files {
  return Array.from(list ?? [], (file) => [file.webkitRelativePath || file.name, file]);
}

/** Call it during the event, after which the items are gone. */
export async function droppedFiles(transfer: DataTransfer): Promise<Files> {
  const entries = Array.from(transfer.items, (item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  if (!entries.some((entry) => entry.isDirectory)) return chosenFiles(transfer.files);
  return (await Promise.all(entries.map(filesIn))).flat();
}

async function filesIn(entry: FileSystemEntry): Promise<Files> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const [reader, files] = [(entry as FileSystemDirectoryEntry).createReader(), [] as Files];
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) return files;
    for (const inner of await Promise.all(some.map(filesIn))) for (const file of inner) files.push(file);
  }
}

/** Tells apart two folders of one name. */
export function idOf(files: Files): string {
  const hash = (text: string) => [...text].reduce((sum, letter) => Math.imul(sum, 31) + letter.charCodeAt(0), 7);
  const hashes = files.map(([path, file]) => hash(`${path} ${file.size} ${(file as File).lastModified}`));
  return (hashes.reduce((all, one) => (all + Math.imul(one, one | 1)) | 0, 0) >>> 0).toString(36);
}
