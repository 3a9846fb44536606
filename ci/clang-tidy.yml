# Left out: objections to adjacent parameters of one type, to each unchecked fprintf, to memcpy and
# snprintf (they want Annex K, which musl lacks), to products of small constants, and to padding.
Checks: >
  -*, bugprone-*, cert-*, clang-analyzer-*, misc-redundant-expression,
  readability-misleading-indentation, readability-non-const-parameter,
  -bugprone-easily-swappable-parameters, -cert-err33-c,
  -clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling,
  -bugprone-implicit-widening-of-multiplication-result,
  -clang-analyzer-optin.performance.Padding
WarningsAsErrors: '*'
HeaderFilterRegex: '(^|/)(src|tests)/'
