import{a,b,c}from"./chunk-BKBFAWSX.js";import"./chunk-MTDNWMIQ.js";import"./chunk-SNV7VSYR.js";import"./chunk-7VQ3YV35.js";export{c as NoKey,b as SignedOut,a as Welcome};
