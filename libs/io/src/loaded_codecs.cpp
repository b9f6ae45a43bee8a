#include <new>

#include <boost/endian/conversion.hpp>
#include <bzlib.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <snappy-c.h>

#include "codec.hpp"
#include "relight/core/shared_library.hpp"

namespace relight::io {
namespace {

struct Bzip2 {
  SharedLibrary library{"libbz2.so.1.0", "bzip2 files"};
  RELIGHT_IMPORT(BZ2_bzDecompressInit);
  RELIGHT_IMPORT(BZ2_bzDecompress);
  RELIGHT_IMPORT(BZ2_bzDecompressEnd);
  RELIGHT_IMPORT(BZ2_bzCompressInit);
  RELIGHT_IMPORT(BZ2_bzCompress);
  RELIGHT_IMPORT(BZ2_bzCompressEnd);
};

struct Lzma {
  SharedLibrary library{"liblzma.so.5", "xz files"};
  RELIGHT_IMPORT(lzma_auto_decoder);
  RELIGHT_IMPORT(lzma_easy_encoder);
  RELIGHT_IMPORT(lzma_code);
  RELIGHT_IMPORT(lzma_end);
};

struct Lz4 {
  SharedLibrary library{"liblz4.so.1", "lz4 files"};
  RELIGHT_IMPORT(LZ4_decompress_safe);
  RELIGHT_IMPORT(LZ4_compress_default);
  RELIGHT_IMPORT(LZ4F_createDecompressionContext);
  RELIGHT_IMPORT(LZ4F_freeDecompressionContext);
  RELIGHT_IMPORT(LZ4F_decompress);
  RELIGHT_IMPORT(LZ4F_isError);
  RELIGHT_IMPORT(LZ4F_getErrorName);
};

struct Snappy {
  SharedLibrary library{"libsnappy.so.1", "snappy files"};
  RELIGHT_IMPORT(snappy_uncompress);
  RELIGHT_IMPORT(snappy_compress);
};

template <class Library>
const Library& loaded() {
  static const Library library;
  return library;
}

class Bzip2Decoder final : public Decoder {
 public:
  using Decoder::Decoder;
  ~Bzip2Decoder() override { bzip2_.BZ2_bzDecompressEnd(&stream_); }

 private:
  Step decode(std::string_view input, std::span<char> output) override {
    if (stream_.state == nullptr && bzip2_.BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) {
      throw std::bad_alloc();
    }
    set_buffers(stream_, input, output);
    const int status = bzip2_.BZ2_bzDecompress(&stream_);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status == BZ_DATA_ERROR_MAGIC) fail("expected a bzip2 header");
    if (status < 0) fail("the data is damaged");
    if (status == BZ_STREAM_END) bzip2_.BZ2_bzDecompressEnd(&stream_);
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out,
            status == BZ_STREAM_END};
  }

  const Bzip2& bzip2_ = loaded<Bzip2>();
  bz_stream stream_{};
};

/// Also reads the older .lzma format.
class XzDecoder final : public Decoder {
 public:
  using Decoder::Decoder;
  ~XzDecoder() override { lzma_.lzma_end(&stream_); }

 private:
  Step decode(std::string_view input, std::span<char> output) override {
    if (!in_member_) {
      const std::size_t padding = std::min(input.find_first_not_of('\0'), input.size());
      if (had_member_ && padding > 0) return {padding, 0, true};
      if (lzma_.lzma_auto_decoder(&stream_, 2 * GiB, 0) != LZMA_OK) throw std::bad_alloc();
    }
    set_buffers(stream_, input, output);
    const lzma_ret status = lzma_.lzma_code(&stream_, LZMA_RUN);
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_FORMAT_ERROR) fail("expected an xz header");
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR) {
      fail("the data is damaged");
    }
    had_member_ = true;
    in_member_ = status != LZMA_STREAM_END;
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out, !in_member_};
  }

  const Lzma& lzma_ = loaded<Lzma>();
  lzma_stream stream_{};
  bool in_member_ = false;
  bool had_member_ = false;
};

/// The format of the lz4 tool.
class Lz4FrameDecoder final : public Decoder {
 public:
  using Decoder::Decoder;
  ~Lz4FrameDecoder() override { lz4_.LZ4F_freeDecompressionContext(context_); }

 private:
  Step decode(std::string_view input, std::span<char> output) override {
    if (context_ == nullptr && lz4_.LZ4F_createDecompressionContext(&context_, LZ4F_VERSION) != 0) {
      throw std::bad_alloc();
    }
    Step step{input.size(), output.size()};
    const std::size_t status = lz4_.LZ4F_decompress(context_, output.data(), &step.written,
                                                    input.data(), &step.taken, nullptr);
    if (lz4_.LZ4F_isError(status) != 0) fail(lz4_.LZ4F_getErrorName(status));
    step.member_ended = status == 0;
    return step;
  }

  const Lz4& lz4_ = loaded<Lz4>();
  LZ4F_dctx* context_ = nullptr;
};

constexpr std::size_t length_bytes = 4;

/// Hadoop's format for snappy and lz4. A block is its plain length and then chunks, each behind its
/// compressed length, until they make up that much. Lengths are big-endian.
class HadoopBlockDecoder final : public Decoder {
 public:
  HadoopBlockDecoder(std::string_view start, std::unique_ptr<ByteSource> stored,
                     const std::string& path, Compression compression)
      : Decoder(start, std::move(stored), path), is_snappy_(compression == Compression::snappy) {}

 private:
  /// Hadoop's are 256 KiB by default.
  static constexpr std::size_t max_chunk_bytes = 64 * MiB;
  enum class Next { block_length, chunk_length, chunk };

  Step decode(std::string_view input, std::span<char> output) override {
    Step step;
    if (unread_.empty()) {
      const std::size_t wanted = next_ == Next::chunk ? chunk_bytes_ : length_bytes;
      step.taken = std::min(wanted - field_.size(), input.size());
      field_ += input.substr(0, step.taken);
      if (field_.size() < wanted) return step;
      next_ == Next::chunk ? unpack_chunk() : take_length();
      field_.clear();
    }
    step.written = unread_.copy(output.data(), output.size());
    unread_.remove_prefix(step.written);
    step.member_ended = next_ == Next::block_length && unread_.empty();
    return step;
  }

  void take_length() {
    const std::uint32_t length =
        boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(field_.data()));
    if (next_ == Next::block_length) {
      block_left_ = length;
      next_ = length == 0 ? Next::block_length : Next::chunk_length;
      return;
    }
    if (length == 0 || length > max_chunk_bytes) fail_in_blocks();
    chunk_bytes_ = length;
    next_ = Next::chunk;
  }

  void unpack_chunk() {
    // Neither codec packs more tightly than 255 to 1.
    std::size_t size = std::min({block_left_, 255 * field_.size(), max_chunk_bytes});
    plain_.resize(std::max(plain_.size(), size));
    if (is_snappy_) {
      if (loaded<Snappy>().snappy_uncompress(field_.data(), field_.size(), plain_.data(), &size) !=
          SNAPPY_OK) {
        fail_in_blocks();
      }
    } else {
      const int count = loaded<Lz4>().LZ4_decompress_safe(
          field_.data(), plain_.data(), static_cast<int>(field_.size()), static_cast<int>(size));
      if (count < 0) fail_in_blocks();
      size = count;
    }
    unread_ = {plain_.data(), size};
    block_left_ -= size;
    next_ = block_left_ == 0 ? Next::block_length : Next::chunk_length;
  }

  [[noreturn]] void fail_in_blocks() const { fail("it is damaged, or not in Hadoop's blocks"); }

  bool is_snappy_;
  Next next_ = Next::block_length;
  /// As much of the next length or chunk as has come.
  std::string field_;
  std::size_t block_left_ = 0;
  std::size_t chunk_bytes_ = 0;
  std::string plain_;
  std::string_view unread_;
};

class Bzip2Encoder final : public Encoder {
 public:
  explicit Bzip2Encoder(std::unique_ptr<ByteSink> stored) : Encoder(std::move(stored)) {
    if (bzip2_.BZ2_bzCompressInit(&stream_, 9, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Encoder() override { bzip2_.BZ2_bzCompressEnd(&stream_); }

 private:
  Step encode(std::string_view input, std::span<char> output, bool last) override {
    set_buffers(stream_, input, output);
    const int status = bzip2_.BZ2_bzCompress(&stream_, last ? BZ_FINISH : BZ_RUN);
    RELIGHT_CHECK(status >= 0);
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out,
            status == BZ_STREAM_END};
  }

  const Bzip2& bzip2_ = loaded<Bzip2>();
  bz_stream stream_{};
};

class XzEncoder final : public Encoder {
 public:
  explicit XzEncoder(std::unique_ptr<ByteSink> stored) : Encoder(std::move(stored)) {
    // The tool's default level takes 94 MiB, and this one 17.
    if (lzma_.lzma_easy_encoder(&stream_, 2, LZMA_CHECK_CRC64) != LZMA_OK) throw std::bad_alloc();
  }
  ~XzEncoder() override { lzma_.lzma_end(&stream_); }

 private:
  Step encode(std::string_view input, std::span<char> output, bool last) override {
    set_buffers(stream_, input, output);
    const lzma_ret status = lzma_.lzma_code(&stream_, last ? LZMA_FINISH : LZMA_RUN);
    if (status != LZMA_OK && status != LZMA_STREAM_END) throw std::bad_alloc();
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out,
            status == LZMA_STREAM_END};
  }

  const Lzma& lzma_ = loaded<Lzma>();
  lzma_stream stream_{};
};

/// Writes blocks of one chunk each, which fit the buffers that Hadoop reads with.
class HadoopBlockEncoder final : public Encoder {
 public:
  HadoopBlockEncoder(std::unique_ptr<ByteSink> stored, Compression compression)
      : Encoder(std::move(stored)), is_snappy_(compression == Compression::snappy) {}

 private:
  Step encode(std::string_view input, std::span<char> output, bool last) override {
    if (last) return {.ended = true};
    input = input.substr(0, output.size() / 2);
    const std::span<char> chunk = output.subspan(2 * length_bytes);
    std::size_t size = chunk.size();
    if (is_snappy_) {
      const auto status =
          loaded<Snappy>().snappy_compress(input.data(), input.size(), chunk.data(), &size);
      RELIGHT_CHECK(status == SNAPPY_OK);
    } else {
      size = loaded<Lz4>().LZ4_compress_default(
          input.data(), chunk.data(), static_cast<int>(input.size()), static_cast<int>(size));
      RELIGHT_CHECK(size > 0);
    }
    auto* lengths = reinterpret_cast<unsigned char*>(output.data());
    boost::endian::store_big_u32(lengths, input.size());
    boost::endian::store_big_u32(lengths + length_bytes, size);
    return {input.size(), 2 * length_bytes + size};
  }

  bool is_snappy_;
};

}  // namespace

std::unique_ptr<ByteSource> make_loaded_decoder(std::string_view start,
                                                std::unique_ptr<ByteSource> stored,
                                                Compression compression, const std::string& path) {
  if (compression == Compression::bzip2)
    return std::make_unique<Bzip2Decoder>(start, std::move(stored), path);
  if (compression == Compression::xz)
    return std::make_unique<XzDecoder>(start, std::move(stored), path);
  if (start.starts_with("\x04\x22\x4d\x18"))
    return std::make_unique<Lz4FrameDecoder>(start, std::move(stored), path);
  return std::make_unique<HadoopBlockDecoder>(start, std::move(stored), path, compression);
}

std::unique_ptr<ByteSink> make_loaded_encoder(std::unique_ptr<ByteSink> stored,
                                              Compression compression) {
  if (compression == Compression::bzip2) return std::make_unique<Bzip2Encoder>(std::move(stored));
  if (compression == Compression::xz) return std::make_unique<XzEncoder>(std::move(stored));
  return std::make_unique<HadoopBlockEncoder>(std::move(stored), compression);
}

}  // namespace relight::io
