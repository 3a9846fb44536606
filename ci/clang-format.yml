BasedOnStyle: LLVM
IndentWidth: 4
ColumnLimit: 100
BreakBeforeBraces: Linux
AllowShortFunctionsOnASingleLine: None
AllowShortEnumsOnASingleLine: true
ForEachMacros: [LIST_FOR_EACH]
