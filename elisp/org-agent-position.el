;;; org-agent-position.el --- Name an entry to the kernel, and go to one -*- lexical-binding: t -*-

;;; Commentary:

;; This file describes where an entry is in a form that the kernel understands,
;; and finds that entry again.
;;
;; A position is a plist of a :file, a :line and the text of the :heading on
;; it, which is nil for the top of the file.  Either side may be a little
;; behind the other, so the nearest heading with that text is the one meant.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-outline)
(require 'org-agent-ui)

(defvar org-agenda-bulk-marked-entries)

(defun org-agent-position (&optional marker)
  "Return the position of the entry at MARKER or point, if it is in an Org file."
  (with-current-buffer (if marker (marker-buffer marker) (current-buffer))
    (let ((file (buffer-file-name (buffer-base-buffer))))
      (when (and file (derived-mode-p 'org-mode) (not (file-remote-p file)))
        (org-with-wide-buffer
         (when marker (goto-char marker))
         (end-of-line)
         (let ((found (re-search-backward "^\\*+ " nil t)))
           (list :file (org-agent-name file)
                 :line (if found (line-number-at-pos nil t) 0)
                 :heading (and found (org-agent-outline-line (point))))))))))

(defun org-agent-position-marker ()
  "Return a marker on the entry that point is on, in an Org buffer or the agenda."
  (cond ((derived-mode-p 'org-agenda-mode)
         (or (org-get-at-bol 'org-hd-marker) (org-get-at-bol 'org-marker)))
        ((derived-mode-p 'org-mode) (point-marker))))

(defun org-agent-position-at-point ()
  "Return the position of the entry that point is on, or signal a `user-error'."
  (let ((marker (org-agent-position-marker)))
    (or (and marker (marker-buffer marker) (org-agent-position marker))
        (user-error "There is no entry of an Org file here"))))

(defun org-agent-position-selection ()
  "Return the positions of the marked agenda lines, or else of the entry at point."
  (or (and (derived-mode-p 'org-agenda-mode)
           (delq nil (mapcar #'org-agent-position
                             (reverse (seq-filter #'marker-buffer org-agenda-bulk-marked-entries)))))
      (list (org-agent-position-at-point))))

(defun org-agent-position-label (position)
  "Return the outline path of POSITION, as the kernel gave it, in one line."
  (string-join (cons (plist-get position :file)
                     (mapcar #'org-link-display-format (plist-get position :olp)))
               " › "))

(defun org-agent-position-keyword (position)
  "Return the TODO keyword of POSITION in its face and with a space, or nil."
  (when-let* ((todo (plist-get position :todo)))
    (concat (propertize todo 'face (if (plist-get position :done) 'org-done 'org-todo)) " ")))

(defun org-agent-position-find (position)
  "Return where POSITION is in the current buffer."
  (org-with-wide-buffer
   (goto-char (point-min))
   (when-let* ((heading (plist-get position :heading)))
     (forward-line (1- (plist-get position :line)))
     (let* ((here (point))
            (case-fold-search nil)
            (pattern (concat "^" (regexp-quote heading) "$"))
            (after (save-excursion (and (re-search-forward pattern nil t) (match-beginning 0))))
            (before (save-excursion (re-search-backward pattern nil t))))
       (goto-char (if (and after before)
                      (if (<= (- after here) (- here before)) after before)
                    (or after before here)))))
   (point)))

(defun org-agent-position-visit (position &optional other-window)
  "Show the entry at POSITION, in another window if OTHER-WINDOW."
  (funcall (if other-window #'find-file-other-window #'find-file)
           (org-agent-path (plist-get position :file)))
  (let ((place (org-agent-position-find position)))
    (unless (<= (point-min) place (point-max)) (widen))
    (push-mark nil t)
    (goto-char place))
  (when (and (derived-mode-p 'org-mode) (plist-get position :heading))
    (org-agent-ui-reveal 'context 'agenda)))

(provide 'org-agent-position)
;;; org-agent-position.el ends here
