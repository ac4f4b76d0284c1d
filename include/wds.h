/*
 * libwds: WebDataset shards for C and C++.
 *
 * There are two levels. A wds_loader and a wds_writer use files, pipes and threads of their own. A
 * wds_machine and a wds_encoder leave all I/O to their host, and are all that a libwds has that was
 * built without I/O.
 *
 * Ownership. A handle that you get as a pointer to non-const is yours: give it to its _free
 * function, once. A pointer to const is borrowed from the handle that it came from, and is valid
 * until that is freed. Batches, samples, reads and errors outlive the loader or machine that made
 * them. Arguments are not kept after a call, except callbacks, their contexts and shared chunks.
 *
 * Null. Any pointer may be null. A function that returns a wds_status then reports WDS_ERROR_USAGE,
 * an accessor returns null or 0, and any other function does nothing. Null options mean the
 * defaults. An `error` or `size` output may be null if you do not want it.
 *
 * Outputs. A handle output is set to null unless the status is WDS_OK. `*error` is set to null
 * unless the status is negative; then it is yours to free.
 *
 * Text. Strings end with a zero byte. Those that you pass are UTF-8, except that keys and field names
 * are any bytes. A sample's payloads have no terminator and no promised alignment.
 *
 * Threads. A handle may move between threads. Calls that take it as const may run at the same time;
 * any other call needs it alone. A loader checks that, and reports WDS_ERROR_USAGE to the second
 * call; only wds_loader_cancel may come at any time. Different handles are independent, a machine and
 * its reads included. In a forked child an inherited loader or writer fails on use and leaks when
 * freed; a new one works.
 *
 * The library does not print and installs no signal handler. A panic in it does not reach you: the
 * call reports WDS_ERROR_INTERNAL.
 */

#ifndef WDS_H
#define WDS_H

/* Generated from ffi/src by `make header`. */

#include <stddef.h>
#include <stdint.h>

/** Options by name, for whatever reads or writes. */
typedef struct wds_options wds_options;
/** The loader that does its own I/O. */
typedef struct wds_loader wds_loader;
/** The loader that a host feeds. */
typedef struct wds_machine wds_machine;
/** A stretch of a shard that a machine asks its host for. */
typedef struct wds_read wds_read;
/** What the manifests say of the data. */
typedef struct wds_dataset wds_dataset;
/** Which samples each rank gets at each step of one epoch. */
typedef struct wds_plan wds_plan;
/** The writer of numbered shards and their manifest. */
typedef struct wds_writer wds_writer;
/** Turns samples into the bytes of one shard. */
typedef struct wds_encoder wds_encoder;
/** An error or a warning. */
typedef struct wds_error wds_error;
/** The samples of one step. */
typedef struct wds_batch wds_batch;
/** The neighbouring members of a shard that share a key. */
typedef struct wds_sample wds_sample;
/** A decoded column of a batch. */
typedef struct wds_tensor wds_tensor;
/** The changes that a map asks for. It is valid during that call. */
typedef struct wds_edit wds_edit;
/** Arrays that are to become one field. */
typedef struct wds_arrays wds_arrays;

/* As in dlpack.h, which you need only to look inside them. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/**
 * How a call went. Errors are negative, and more of them may be added.
 */
typedef enum {
  /**
   * It succeeded.
   */
  WDS_OK = 0,
  /**
   * The epoch is over.
   */
  WDS_END = 1,
  /**
   * There is no batch yet: a time limit has passed, or a machine waits for its reads.
   */
  WDS_PENDING = 2,
  /**
   * Fix the call, the options or the sources.
   */
  WDS_ERROR_USAGE = -1,
  /**
   * The bytes could not be had.
   */
  WDS_ERROR_IO = -2,
  /**
   * The bytes are damaged, or are not what was asked for.
   */
  WDS_ERROR_DATA = -3,
  /**
   * Raise the limit that the message names.
   */
  WDS_ERROR_LIMIT = -4,
  /**
   * This build cannot read the format or reach the source.
   */
  WDS_ERROR_UNSUPPORTED = -5,
  /**
   * A defect in wds.
   */
  WDS_ERROR_INTERNAL = -6,
  /**
   * You have cancelled the loader.
   */
  WDS_ERROR_CANCELLED = -7,
} wds_status;

/**
 * What a read needs from its host next.
 */
typedef enum {
  /**
   * Close the source and free the read.
   */
  WDS_DEMAND_CLOSE = 0,
  /**
   * Call wds_read_push, wds_read_push_shared, wds_read_finish or wds_read_fail.
   */
  WDS_DEMAND_BYTES = 1,
  /**
   * Call wds_read_parse: what was pushed expands to more than one call's work.
   */
  WDS_DEMAND_PARSE = 2,
  /**
   * The memory budget is used up. Collect again after taking a batch.
   */
  WDS_DEMAND_WAIT = 3,
} wds_demand;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The library's version, such as "1.2.3". The string is static.
 */
const char *wds_version(void);

/**
 * A new, empty list of arrays.
 */
wds_arrays *wds_arrays_new(void);

/**
 * Adds a copy of a row-major array of `size` bytes. Its name may be empty. `dtype` is NumPy's name for
 * its numbers, such as "float16" or "int8".
 */
wds_status wds_arrays_add(wds_arrays *arrays,
                          const char *name,
                          const char *dtype,
                          const uint64_t *shape,
                          size_t rank,
                          const void *data,
                          size_t size,
                          wds_error **error);

/**
 * Encodes the arrays as a field's name says: "npy" for one, "npz" or "ten" for several, and then
 * ".gz". The bytes are valid until the next call on this handle.
 */
wds_status wds_arrays_encode(wds_arrays *arrays,
                             const char *field,
                             const void **data,
                             size_t *size,
                             wds_error **error);

/**
 * Frees a list of arrays.
 */
void wds_arrays_free(wds_arrays *arrays);

/**
 * The number of samples, repeats included.
 */
size_t wds_batch_size(const wds_batch *batch);

/**
 * The rank's step within the epoch, from 0.
 */
uint64_t wds_batch_step(const wds_batch *batch);

/**
 * How many samples at the end are repeats that only fill the batch.
 */
size_t wds_batch_padding(const wds_batch *batch);

/**
 * With the option "buckets", the height that the batch's images take. Otherwise 0.
 */
uint64_t wds_batch_bucket_height(const wds_batch *batch);

/**
 * The same for the width.
 */
uint64_t wds_batch_bucket_width(const wds_batch *batch);

/**
 * With the option "pack_by", the number of rows. Otherwise 0.
 */
uint64_t wds_batch_row_count(const wds_batch *batch);

/**
 * With "pack_by", gives the row that holds the sample at a position, and the first and the number of
 * its tokens there. A row's samples follow each other. It returns 1, or 0 if there is no such segment.
 */
int wds_batch_segment(const wds_batch *batch,
                      size_t position,
                      uint64_t *row,
                      uint64_t *start,
                      uint64_t *length);

/**
 * The sample at a position, or null past the end.
 */
const wds_sample *wds_batch_sample(const wds_batch *batch, size_t position);

/**
 * Frees a batch, and with it the samples and payloads that were borrowed from it.
 */
void wds_batch_free(wds_batch *batch);

/**
 * The members' common name, directories included.
 */
const char *wds_sample_key(const wds_sample *sample);

/**
 * The address of the sample's shard.
 */
const char *wds_sample_url(const wds_sample *sample);

/**
 * The sample's number in its shard, from 0.
 */
uint64_t wds_sample_index_in_shard(const wds_sample *sample);

/**
 * The sample's number in the dataset, as a plan gives it and a request takes it. Without a manifest it
 * is UINT64_MAX.
 */
uint64_t wds_sample_number(const wds_sample *sample);

/**
 * Where the sample's first header lies in the decompressed shard.
 */
uint64_t wds_sample_offset(const wds_sample *sample);

/**
 * The bytes of the field with this name, or null if there is none. An empty field is not null.
 */
const void *wds_sample_get(const wds_sample *sample, const char *name, size_t *size);

/**
 * The number of fields. They are in stored order, or in that of the option "fields".
 */
size_t wds_sample_field_count(const wds_sample *sample);

/**
 * The name of the field at a position, or null past the end.
 */
const char *wds_sample_field_name(const wds_sample *sample, size_t position);

/**
 * The bytes of the field at a position, or null past the end.
 */
const void *wds_sample_field_data(const wds_sample *sample, size_t position, size_t *size);

/**
 * A sample of your own, which outlives its batch and keeps only its own bytes alive.
 */
wds_sample *wds_sample_keep(const wds_sample *sample);

/**
 * Frees a sample that came from wds_sample_keep.
 */
void wds_sample_free(wds_sample *sample);

/**
 * The name of the class that this number in the field "cls" stands for, or null past the last.
 */
const char *wds_dataset_class(const wds_dataset *dataset, size_t number);

/**
 * The name of a stored field, and how many samples have it, or null past the last. They are sorted by name.
 * The indexes of other programs list none.
 */
const char *wds_dataset_field(const wds_dataset *dataset,
                              size_t position,
                              uint64_t *samples);

/**
 * The address of a shard, and its number of samples, or null past the last.
 */
const char *wds_dataset_shard(const wds_dataset *dataset, size_t position, uint64_t *samples);

/**
 * Frees a description.
 */
void wds_dataset_free(wds_dataset *dataset);

/**
 * Opens an encoder, which turns samples into one plain tar archive and does no I/O. It hands the
 * bytes to `take` in small pieces, which are valid during that call. A result other than 0 is an error.
 */
wds_status wds_encoder_open(const wds_options *options,
                            int (*take)(void *context, const void *data, size_t size),
                            void *context,
                            wds_encoder **encoder,
                            wds_error **error);

/**
 * Encodes one sample of `field_count` fields. One that would not read back as it is gives
 * WDS_ERROR_DATA and no bytes.
 */
wds_status wds_encoder_write(wds_encoder *encoder,
                             const char *key,
                             size_t field_count,
                             const char *const *names,
                             const void *const *data,
                             const size_t *sizes,
                             wds_error **error);

/**
 * Encodes the archive's end.
 */
wds_status wds_encoder_finish(wds_encoder *encoder, wds_error **error);

/**
 * Frees an encoder.
 */
void wds_encoder_free(wds_encoder *encoder);

/**
 * The whole story on one line: shard, offset, member, problem and remedy. It is safe to print.
 */
const char *wds_error_message(const wds_error *error);

/**
 * The error's status. For a warning, the status that it would have as an error.
 */
wds_status wds_error_status(const wds_error *error);

/**
 * The exact cause as a stable name, such as "missing_end".
 */
const char *wds_error_kind(const wds_error *error);

/**
 * The shard's address with credentials masked, or null.
 */
const char *wds_error_shard(const wds_error *error);

/**
 * The member's name, or null.
 */
const char *wds_error_member(const wds_error *error);

/**
 * The byte offset in the decompressed shard, or -1 if there is none.
 */
int64_t wds_error_offset(const wds_error *error);

/**
 * Frees an error or a warning.
 */
void wds_error_free(wds_error *error);

/**
 * Opens a loader on your own file system. Manifests, list files, offsets files and shards all come from the
 * callbacks, whatever their addresses look like. Folders and globs cannot be named.
 *
 * `size` returns a file's size. `read_at` copies up to `size` bytes from `offset`, and returns how many: 0 at
 * the file's end. On failure both return a negated errno, and -ENOENT for a file that does not exist.
 * `read_ahead` may be null. Pass one if your file system has a cache: it hears which bytes will soon be read,
 * and large samples are then read one by one instead of in blocks.
 *
 * The calls come on any thread, several at once, and must not use the loader. `finish` may be null. It is
 * called once after the last call, or at once if this fails.
 */
wds_status wds_loader_open_in(int64_t (*size)(void *context, const char *address),
                              int64_t (*read_at)(void *context,
                                                 const char *address,
                                                 uint64_t offset,
                                                 void *buffer,
                                                 size_t size),
                              void (*read_ahead)(void *context,
                                                 const char *address,
                                                 uint64_t offset,
                                                 uint64_t size),
                              void (*finish)(void *context),
                              void *context,
                              const char *const *sources,
                              size_t source_count,
                              const wds_options *options,
                              wds_loader **loader,
                              wds_error **error);

/**
 * Has `map` called for each sample, before it is decoded and after earlier maps. The calls come on the
 * loader's threads, several at once, and ahead of the batches. `map` must not use the loader. `finish`
 * may be null. It is called once after the last call, or at once if this fails. This must come before the
 * first batch.
 */
wds_status wds_loader_add_map(wds_loader *loader,
                              void (*map)(void *context, const wds_sample *sample, wds_edit *edit),
                              void (*finish)(void *context),
                              void *context,
                              wds_error **error);

/**
 * For a map's random choices. They then repeat after a resume, and for any number of threads.
 */
uint64_t wds_edit_seed(const wds_edit *edit);

/**
 * Replaces or adds a field, with a copy of these bytes, when the map returns.
 */
void wds_edit_set(wds_edit *edit, const char *name, const void *data, size_t size);

/**
 * Takes a field away when the map returns.
 */
void wds_edit_remove(wds_edit *edit, const char *name);

/**
 * Leaves the sample out. It becomes a hole in its batch, and counts among "filtered_samples".
 */
void wds_edit_drop_sample(wds_edit *edit);

/**
 * Makes the sample an error of the kind "map_failed", to which the option "on_error" applies.
 */
void wds_edit_fail(wds_edit *edit, const char *reason);

/**
 * Takes the memory of tensors from `allocate`, for example to have it pinned. It must be aligned to 8,
 * and null is an error. wds recycles none of it: `release` gets it back when its batch and all its DLPack
 * forms are gone, which can be after the loader. Both are called on any thread, several at once, and must
 * not use the loader or wait for each other. `finish` may be null. It is called once after the last call, or
 * at once if this fails. This must come before the first batch.
 */
wds_status wds_loader_set_allocator(wds_loader *loader,
                                    void *(*allocate)(void *context, size_t size),
                                    void (*release)(void *context, void *memory, size_t size),
                                    void (*finish)(void *context),
                                    void *context,
                                    wds_error **error);

/**
 * Says what the allocator will be asked for on behalf of the tensor at a position of the epoch's batches:
 * at most `count` buffers at once, each of at most `size` bytes. The size is UINT64_MAX where the data
 * decides. The count includes the one batch that you work on: add one for each that you hold while you ask
 * for the next. It needs the option "prefetch_batches", and says WDS_END past the last tensor.
 */
wds_status wds_loader_buffer_need(const wds_loader *loader,
                                  size_t position,
                                  uint64_t *size,
                                  uint64_t *count,
                                  wds_error **error);

/**
 * Opens a loader on paths, brace lists, globs, folders, list files, manifests, "pipe:COMMAND" or "-". Reading
 * starts with the first call for a batch.
 */
wds_status wds_loader_open(const char *const *sources,
                           size_t source_count,
                           const wds_options *options,
                           wds_loader **loader,
                           wds_error **error);

/**
 * Waits for the next batch: WDS_OK, WDS_END or an error. An error repeats if asked again.
 */
wds_status wds_loader_next_batch(wds_loader *loader, wds_batch **batch, wds_error **error);

/**
 * The same with a time limit, after which it says WDS_PENDING. Reading goes on, and nothing is lost.
 */
wds_status wds_loader_next_batch_within(wds_loader *loader,
                                        uint64_t milliseconds,
                                        wds_batch **batch,
                                        wds_error **error);

/**
 * Has the call for a batch that is waiting, or else the next one, fail with WDS_ERROR_CANCELLED. You may
 * call it from any thread and from a signal handler. The state stays that after the last batch given.
 * The error repeats until you start an epoch, resume or fetch.
 */
void wds_loader_cancel(const wds_loader *loader);

/**
 * Goes to the start of an epoch, from anywhere, an error included.
 */
wds_status wds_loader_start_epoch(wds_loader *loader, uint64_t epoch, wds_error **error);

/**
 * Gives the state from which to resume at `step`, once the trainer has consumed all steps before it:
 * the last batch's step plus 1, or the position "step". It is the same on every rank and worker, and
 * takes about 50 bytes plus 10 for each change of shape. A null buffer asks for the size.
 */
wds_status wds_loader_state(const wds_loader *loader,
                            uint64_t step,
                            void *buffer,
                            size_t capacity,
                            size_t *size,
                            wds_error **error);

/**
 * Goes to where a state was taken, in that state's epoch. With a manifest it seeks, and the numbers of
 * ranks and workers and the batch size may have changed. A state that is damaged, or is that of other
 * data or options, gives WDS_ERROR_DATA and changes nothing.
 */
wds_status wds_loader_resume(wds_loader *loader,
                             const void *state,
                             size_t size,
                             wds_error **error);

/**
 * One of "epoch", "step" (the next), "steps" (of each rank in this epoch), "samples" (in all shards),
 * "rank" and "world_size". UINT64_MAX means that it is not known without a manifest.
 */
wds_status wds_loader_position(const wds_loader *loader,
                               const char *name,
                               uint64_t *value,
                               wds_error **error);

/**
 * Describes the data by its manifests, and reads nothing: the classes, the fields and the shards.
 */
wds_status wds_loader_dataset(const wds_loader *loader, wds_dataset **dataset, wds_error **error);

/**
 * The plan of the current epoch, which needs a manifest. It stays as it is when the loader goes on.
 */
wds_status wds_loader_plan(const wds_loader *loader, wds_plan **plan, wds_error **error);

/**
 * Asks for a batch of the samples with these numbers, which count from 0 through a manifest's shards.
 * wds_loader_next_batch gives the batches in the order of asking, reads later ones ahead, and says
 * WDS_END when none is left. The first request abandons the epoch. A state does not count requests.
 */
wds_status wds_loader_request(wds_loader *loader,
                              const uint64_t *samples,
                              size_t count,
                              wds_error **error);

/**
 * Waits for a batch of the samples with these numbers. It drops earlier requests or an error. Afterwards
 * the epoch goes on where it stood, unless you request batches.
 */
wds_status wds_loader_fetch(wds_loader *loader,
                            const uint64_t *samples,
                            size_t count,
                            wds_batch **batch,
                            wds_error **error);

/**
 * The oldest warning that you have not taken, or null. Ask after each call for a batch, and show
 * them: a warning can mean that samples are left out.
 */
wds_error *wds_loader_next_warning(wds_loader *loader);

/**
 * A running total, such as "samples", "bytes_read" or "skipped_samples".
 */
wds_status wds_loader_counter(const wds_loader *loader,
                              const char *name,
                              uint64_t *value,
                              wds_error **error);

/**
 * Frees a loader. Its threads and commands have ended when this returns. If it is cancelled, a thread that
 * is stuck in a read is left to end by itself. If another call is using it, it leaks.
 */
void wds_loader_free(wds_loader *loader);

/**
 * Opens a machine, which gives the batches that a loader would and leaves all I/O to you. Brace
 * lists, "::" and variables are expanded; what an address means is up to you.
 *
 * 1. Call wds_machine_next_batch until it says WDS_PENDING.
 * 2. Take reads from wds_machine_next_read, and open their sources. One at a time is enough,
 *    unless you mix datasets without offsets. If you keep several open, always take one more when all
 *    of them say WDS_DEMAND_WAIT.
 * 3. For each open read, call wds_machine_collect and meet its demand.
 * 4. Show what wds_machine_next_warning has, and go back to step 1.
 */
wds_status wds_machine_open(const char *const *sources,
                            size_t source_count,
                            const wds_options *options,
                            wds_machine **machine,
                            wds_error **error);

/**
 * Opens a machine on manifests that you have read yourself. Addresses in each are relative to its
 * own. Reads then have an offset and a length, and some are of offsets files.
 */
wds_status wds_machine_open_manifests(size_t count,
                                      const char *const *addresses,
                                      const void *const *contents,
                                      const size_t *sizes,
                                      const wds_options *options,
                                      wds_machine **machine,
                                      wds_error **error);

/**
 * The same for "batch_by" and "pack_by", which need a view's measures before any read. `read` copies up to
 * `size` bytes from `offset` in a file, and returns how many: 0 at its end, and less than 0 if it fails.
 * It is called from within this and the other functions of the machine and its plans,
 * and must not use the machine.
 */
wds_status wds_machine_open_measured(size_t count,
                                     const char *const *addresses,
                                     const void *const *contents,
                                     const size_t *sizes,
                                     int64_t (*read)(void *context,
                                                     const char *address,
                                                     uint64_t offset,
                                                     void *buffer,
                                                     size_t size),
                                     void *context,
                                     const wds_options *options,
                                     wds_machine **machine,
                                     wds_error **error);

/**
 * The next batch: WDS_OK, WDS_PENDING, WDS_END or an error. It never waits.
 */
wds_status wds_machine_next_batch(wds_machine *machine, wds_batch **batch, wds_error **error);

/**
 * A new read to open, or null if there is none for now. Earlier reads are needed sooner.
 */
wds_read *wds_machine_next_read(wds_machine *machine);

/**
 * Takes over what a read has parsed, and says what it needs next.
 */
wds_demand wds_machine_collect(wds_machine *machine, wds_read *read);

/**
 * Goes to the start of an epoch, from anywhere, an error included. Open reads are told to close.
 */
wds_status wds_machine_start_epoch(wds_machine *machine, uint64_t epoch, wds_error **error);

/**
 * As wds_loader_state.
 */
wds_status wds_machine_state(const wds_machine *machine,
                             uint64_t step,
                             void *buffer,
                             size_t capacity,
                             size_t *size,
                             wds_error **error);

/**
 * As wds_loader_resume.
 */
wds_status wds_machine_resume(wds_machine *machine,
                              const void *state,
                              size_t size,
                              wds_error **error);

/**
 * As wds_loader_position.
 */
wds_status wds_machine_position(const wds_machine *machine,
                                const char *name,
                                uint64_t *value,
                                wds_error **error);

/**
 * As wds_loader_dataset.
 */
wds_status wds_machine_dataset(const wds_machine *machine,
                               wds_dataset **dataset,
                               wds_error **error);

/**
 * As wds_loader_plan.
 */
wds_status wds_machine_plan(const wds_machine *machine, wds_plan **plan, wds_error **error);

/**
 * As wds_loader_request.
 */
wds_status wds_machine_request(wds_machine *machine,
                               const uint64_t *samples,
                               size_t count,
                               wds_error **error);

/**
 * The oldest warning that you have not taken, or null.
 */
wds_error *wds_machine_next_warning(wds_machine *machine);

/**
 * A running total, such as "samples", "bytes_read" or "skipped_samples".
 */
wds_status wds_machine_counter(const wds_machine *machine,
                               const char *name,
                               uint64_t *value,
                               wds_error **error);

/**
 * Frees a machine. Its reads are still yours to free.
 */
void wds_machine_free(wds_machine *machine);

/**
 * New options, all at their defaults.
 */
wds_options *wds_options_new(void);

/**
 * Sets an option from text, as in ("shuffle", "true") or ("memory_budget", "1GB").
 */
wds_status wds_options_set(wds_options *options,
                           const char *name,
                           const char *value,
                           wds_error **error);

/**
 * Sets a number, a size in bytes, or a switch to 0 or 1.
 */
wds_status wds_options_set_number(wds_options *options,
                                  const char *name,
                                  uint64_t value,
                                  wds_error **error);

/**
 * Frees options.
 */
void wds_options_free(wds_options *options);

/**
 * Gives the numbers of the samples in any rank's batch at a step, as long as none is skipped. The last
 * `padding` are repeats. Null for `numbers` asks only for the count, and `padding` may be null. It says
 * WDS_END past the last rank or step, and for a step before a resume on another shape.
 */
wds_status wds_plan_batch(wds_plan *plan,
                          uint64_t rank,
                          uint64_t step,
                          uint64_t *numbers,
                          size_t capacity,
                          size_t *count,
                          size_t *padding,
                          wds_error **error);

/**
 * Frees a plan.
 */
void wds_plan_free(wds_plan *plan);

/**
 * The address of the shard or offsets file to read.
 */
const char *wds_read_url(const wds_read *read);

/**
 * The first byte to fetch.
 */
uint64_t wds_read_offset(const wds_read *read);

/**
 * How many bytes to fetch. UINT64_MAX means all that follow.
 */
uint64_t wds_read_length(const wds_read *read);

/**
 * Gives the size of the whole file, if you know it, before the first chunk. A shard that no longer
 * matches its manifest is then refused at once.
 */
void wds_read_set_shard_size(wds_read *read, uint64_t size);

/**
 * Adds the next chunk, of any size, by copying it.
 */
void wds_read_push(wds_read *read, const void *data, size_t size);

/**
 * Adds the next chunk without copying. Keep it unchanged until `release(context)` is called, which
 * happens exactly once, on any thread, perhaps before this returns.
 */
void wds_read_push_shared(wds_read *read,
                          const void *data,
                          size_t size,
                          void (*release)(void *context),
                          void *context);

/**
 * Goes on with what was pushed earlier.
 */
void wds_read_parse(wds_read *read);

/**
 * Says that there are no more bytes.
 */
void wds_read_finish(wds_read *read);

/**
 * Says that the source failed, and why. The machine reports WDS_ERROR_IO when the read's turn comes.
 */
void wds_read_fail(wds_read *read,
                   const char *reason);

/**
 * Frees a read. Freeing one that has not been told to close makes its machine fail.
 */
void wds_read_free(wds_read *read);

/**
 * The tensor with this name, or null if the option "decode" asks for none.
 */
const wds_tensor *wds_batch_tensor(const wds_batch *batch, const char *name);

/**
 * The tensor at a position, or null past the end.
 */
const wds_tensor *wds_batch_tensor_at(const wds_batch *batch, size_t position);

/**
 * The column's name, with an ending such as ".lengths" if it describes that column.
 */
const char *wds_tensor_name(const wds_tensor *tensor);

/**
 * NumPy's name for the type of its numbers, such as "uint8" or "float32". The string is static.
 */
const char *wds_tensor_dtype(const wds_tensor *tensor);

/**
 * Its length along each of its `rank` axes.
 */
const uint64_t *wds_tensor_shape(const wds_tensor *tensor, size_t *rank);

/**
 * Its numbers in row-major order, aligned for their type. The size is in bytes.
 */
const void *wds_tensor_data(const wds_tensor *tensor, size_t *size);

/**
 * The tensor as DLPack, without a copy. It outlives the batch, and you may write to it. Its memory is
 * used again only after its deleter has been called, as a framework that takes it over will do.
 */
struct DLManagedTensor *wds_tensor_to_dlpack(const wds_tensor *tensor);

/**
 * The same in the form of DLPack 1.
 */
struct DLManagedTensorVersioned *wds_tensor_to_dlpack_versioned(const wds_tensor *tensor);

/**
 * Opens a writer for a pattern such as "train-%06d.tar", "train-%06d.tar.gz" or "pipe:COMMAND". It
 * writes a manifest too. A shard gets its name only when it is complete and synced.
 */
wds_status wds_writer_open(const char *pattern,
                           const wds_options *options,
                           wds_writer **writer,
                           wds_error **error);

/**
 * Has `callback` called for each finished shard, from within wds_writer_write or wds_writer_finish.
 * It must not use the writer. A result other than 0 stops the writer with WDS_ERROR_IO.
 */
void wds_writer_on_shard(wds_writer *writer, int (*callback)(void *context,
                                                             const char *url,
                                                             uint64_t samples,
                                                             uint64_t bytes), void *context);

/**
 * Names the classes in the manifest, in the order of their numbers.
 */
wds_status wds_writer_set_classes(wds_writer *writer,
                                  const char *const *names,
                                  size_t count,
                                  wds_error **error);

/**
 * Writes one sample of `field_count` fields. One that would not read back as it is gives
 * WDS_ERROR_DATA, and writing can go on. WDS_ERROR_IO repeats from then on.
 */
wds_status wds_writer_write(wds_writer *writer,
                            const char *key,
                            size_t field_count,
                            const char *const *names,
                            const void *const *data,
                            const size_t *sizes,
                            wds_error **error);

/**
 * The same with measures for "batch_by" or "pack_by", such as the sample's seconds. Every sample must
 * have the same ones. The manifest is then a view.
 */
wds_status wds_writer_write_measured(wds_writer *writer,
                                     const char *key,
                                     size_t field_count,
                                     const char *const *names,
                                     const void *const *data,
                                     const size_t *sizes,
                                     size_t measure_count,
                                     const char *const *measure_names,
                                     const double *measures,
                                     wds_error **error);

/**
 * Completes the last shard and the manifest.
 */
wds_status wds_writer_finish(wds_writer *writer, wds_error **error);

/**
 * The oldest warning that you have not taken, or null.
 */
wds_error *wds_writer_next_warning(wds_writer *writer);

/**
 * Frees a writer. Without wds_writer_finish, the open shard is discarded and the manifest stays
 * marked as incomplete.
 */
void wds_writer_free(wds_writer *writer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WDS_H */
